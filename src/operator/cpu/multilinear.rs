//! The pointwise step on multilinear cells, whose geometry is recomputed instead of read.
//!
//! Along a row of points the tangent `h = dX/dx` is constant, and the tangents `a = dX/dy` and
//! `b = dX/dz` are linear in x. Splitting `a` and `b` into their parts along and across `h` makes the
//! metric block-diagonal, with entries that are polynomials in x of degree 2 at most. Their
//! coefficients are found once per row, which leaves about half the work of inverting the Jacobian at
//! each point, and needs no square root.

use super::cell::Recipe;
use super::lanes::Lanes;

/// Applies the diffusion to the slopes on plane `k`.
#[inline(always)]
pub(super) fn diffuse<V: Lanes, const D: usize, const Q: usize>(
    recipe: &Recipe<V>,
    factors: &[V::Real],
    k: usize,
    [dx, dy, dz]: [&mut [V]; 3],
) {
    if D == 1 {
        unreachable!("a straight line is affine");
    }
    let any = dx[0];
    let plane = PlaneShape::<V, D>::new(any, recipe, factors, k);
    let scale = any.load(factors, ((1 << D) - 1) * D);
    let aa = square(plane.a);
    for j in 0..Q {
        let row = plane.row(recipe.points[j]);
        let inverse_hh = any.constant(1.0) / dot(row.h, row.h);
        let ha = [dot(row.h, plane.a[0]), dot(row.h, plane.a[1])];
        let hb = [dot(row.h, row.b[0]), dot(row.h, row.b[1])];
        let a_along = [ha[0] * inverse_hh, ha[1] * inverse_hh];
        let b_along = [hb[0] * inverse_hh, hb[1] * inverse_hh];
        // The first fundamental form of the parts across h, and their area over the length of h.
        let e = less_product(aa, a_along, ha);
        let f = less_product(product(plane.a, row.b), a_along, hb);
        let g = less_product(square(row.b), b_along, hb);
        let [d0, d1, d2] = row.determinant;
        let area = [d0 * inverse_hh, d1 * inverse_hh, d2 * inverse_hh];
        let across = scale * recipe.weight_across::<D>(j, k);
        for i in 0..Q {
            let (x, point) = (Abscissa::new::<Q>(recipe, i), j * Q + i);
            let weight = across * recipe.weights[i.min(Q - 1 - i)];
            let (alpha, area) = (x.linear(a_along), x.quadratic(area));
            let (gain, p) = (weight / area, dy[point].less_product(alpha, dx[point]));
            let along = weight * area * dx[point];
            if D == 2 {
                dy[point] = gain * p;
                dx[point] = along.less_product(alpha, gain * p);
            } else {
                let (beta, f) = (x.linear(b_along), x.quadratic(f));
                let q = dz[point].less_product(beta, dx[point]);
                let out_y = gain * (x.quadratic(g) * p).less_product(f, q);
                let out_z = gain * (x.quadratic(e) * q).less_product(f, p);
                dx[point] = along.less_product(alpha, out_y).less_product(beta, out_z);
                (dy[point], dz[point]) = (out_y, out_z);
            }
        }
    }
}

/// Applies the mass to the values on plane `k`.
#[inline(always)]
pub(super) fn weigh<V: Lanes, const D: usize, const Q: usize>(
    recipe: &Recipe<V>,
    factors: &[V::Real],
    k: usize,
    values: &mut [V],
) {
    if D == 1 {
        unreachable!("a straight line is affine");
    }
    let any = values[0];
    let plane = PlaneShape::<V, D>::new(any, recipe, factors, k);
    let scale = any.load(factors, recipe.mass_offset);
    for j in 0..Q {
        let determinant = plane.row(recipe.points[j]).determinant;
        let across = scale * recipe.weight_across::<D>(j, k);
        for i in 0..Q {
            let weight = across * recipe.weights[i.min(Q - 1 - i)];
            let volume = weight * Abscissa::new::<Q>(recipe, i).quadratic(determinant);
            values[j * Q + i] = volume * values[j * Q + i];
        }
    }
}

/// The tangents on one plane, as polynomials: `[c0, c1]` stands for `c0 + c1 t`.
struct PlaneShape<V, const D: usize> {
    /// In y.
    h: [[V; D]; 2],
    /// In x.
    a: [[V; D]; 2],
    /// The two coefficients of `b` in x, each in y.
    b: [[[V; D]; 2]; 2],
    /// `h x a` is `normal[0] + x normal[1] + y normal[2]`.
    normal: [[V; D]; 3],
}

/// The tangents along one row, as polynomials in x.
struct RowShape<V, const D: usize> {
    h: [V; D],
    b: [[V; D]; 2],
    determinant: [V; 3],
}

impl<V: Lanes, const D: usize> PlaneShape<V, D> {
    #[inline(always)]
    fn new(any: V, recipe: &Recipe<V>, factors: &[V::Real], k: usize) -> Self {
        let shape = &factors[..((1 << D) - 1) * D * V::COUNT];
        let mut c = [[any.constant(0.0); D]; 8];
        for term in 1..1 << D {
            for component in 0..D {
                c[term][component] = any.load(shape, (term - 1) * D + component);
            }
        }
        let z = recipe.points[k];
        let (h, a, twist) = match D {
            3 => (at([c[1], c[5]], z), at([c[2], c[6]], z), at([c[3], c[7]], z)),
            _ => (c[1], c[2], c[3]),
        };
        let normal = [cross(h, a), cross(h, twist), cross(twist, a)];
        Self { h: [h, twist], a: [a, twist], b: [[c[4], c[6]], [c[5], c[7]]], normal }
    }

    #[inline(always)]
    fn row(&self, y: V) -> RowShape<V, D> {
        let b = [at(self.b[0], y), at(self.b[1], y)];
        let normal = [at([self.normal[0], self.normal[2]], y), self.normal[1]];
        let determinant = match D {
            3 => product(normal, b),
            _ => [normal[0][0], normal[1][0], y.constant(0.0)],
        };
        RowShape { h: at(self.h, y), b, determinant }
    }
}

/// The coordinate of a point along its row. The points come in pairs `x` and `-x`, which share their
/// even terms, and a middle point costs nothing.
#[derive(Clone, Copy)]
struct Abscissa<V>(Option<(V, V)>);

impl<V: Lanes> Abscissa<V> {
    #[inline(always)]
    fn new<const Q: usize>(recipe: &Recipe<V>, i: usize) -> Self {
        let lower = i.min(Q - 1 - i);
        let (x, squared) = (recipe.points[lower], recipe.squared_points[lower]);
        Self(if 2 * i + 1 == Q { None } else { Some((if 2 * i < Q { x } else { -x }, squared)) })
    }

    #[inline(always)]
    fn linear(self, [c0, c1]: [V; 2]) -> V {
        if let Some((x, _)) = self.0 { x.mul_add(c1, c0) } else { c0 }
    }

    #[inline(always)]
    fn quadratic(self, [c0, c1, c2]: [V; 3]) -> V {
        if let Some((x, squared)) = self.0 { x.mul_add(c1, squared.mul_add(c2, c0)) } else { c0 }
    }
}

#[inline(always)]
fn at<V: Lanes, const D: usize>([mut value, slope]: [[V; D]; 2], t: V) -> [V; D] {
    for component in 0..D {
        value[component] = t.mul_add(slope[component], value[component]);
    }
    value
}

#[inline(always)]
fn dot<V: Lanes, const D: usize>(u: [V; D], v: [V; D]) -> V {
    let mut sum = u[0] * v[0];
    for component in 1..D {
        sum = u[component].mul_add(v[component], sum);
    }
    sum
}

/// In 2D the first component holds the one that points out of the plane.
#[inline(always)]
fn cross<V: Lanes, const D: usize>(u: [V; D], v: [V; D]) -> [V; D] {
    let mut result = u;
    for component in 0..D {
        let (p, q) = if D == 3 { ((component + 1) % 3, (component + 2) % 3) } else { (0, D - 1) };
        result[component] = (u[p] * v[q]).less_product(u[q], v[p]);
    }
    result
}

/// The dot product of two vectors that are linear in x.
#[inline(always)]
fn product<V: Lanes, const D: usize>(u: [[V; D]; 2], v: [[V; D]; 2]) -> [V; 3] {
    [dot(u[0], v[0]), dot(u[0], v[1]) + dot(u[1], v[0]), dot(u[1], v[1])]
}

#[inline(always)]
fn square<V: Lanes, const D: usize>(u: [[V; D]; 2]) -> [V; 3] {
    let mixed = dot(u[0], u[1]);
    [dot(u[0], u[0]), mixed + mixed, dot(u[1], u[1])]
}

/// A quadratic less the product of two linear polynomials.
#[inline(always)]
fn less_product<V: Lanes>([c0, c1, c2]: [V; 3], p: [V; 2], q: [V; 2]) -> [V; 3] {
    let linear = c1.less_product(p[0], q[1]).less_product(p[1], q[0]);
    [c0.less_product(p[0], q[0]), linear, c2.less_product(p[1], q[1])]
}
