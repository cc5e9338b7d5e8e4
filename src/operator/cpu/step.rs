//! The pointwise step: from the value and reference slopes of u to the factors of those of v.

use super::cell::{Recipe, extent};
use super::lanes::{Lanes, prefetch};
use super::multilinear;
use super::simplex::turn;
use crate::operator::kind::{Diffusion, Mass, symmetric_entry};

/// The quadrature points of a batch that share their last coordinate, or all of them below 3D.
pub(super) struct Plane<'a, V> {
    pub index: usize,
    /// Left alone if the operator has no term in values.
    pub values: &'a mut [V],
    /// Along each axis. Left alone if the operator has no term in gradients.
    pub slopes: [&'a mut [V]; 3],
}

pub(super) type Step<V> = fn(&Recipe<V>, &[<V as Lanes>::Real], Plane<V>);

/// Applies the step to `plane` in place. Small planes are worth a copy of the code; large ones are not.
#[inline(always)]
pub(super) fn apply<V: Lanes, const D: usize, const Q: usize>(
    recipe: &Recipe<V>,
    factors: &[V::Real],
    plane: Plane<V>,
) {
    if const { D > 1 && Q <= 3 } {
        inlined::<V, D, Q>(recipe, factors, plane);
    } else {
        outlined::<V, D, Q>(recipe, factors, plane);
    }
}

#[inline(never)]
pub(super) fn outlined<V: Lanes, const D: usize, const Q: usize>(
    recipe: &Recipe<V>,
    factors: &[V::Real],
    plane: Plane<V>,
) {
    plane.values[0].vectorize(
        #[inline(always)]
        || inlined::<V, D, Q>(recipe, factors, plane),
    );
}

#[inline(always)]
fn inlined<V: Lanes, const D: usize, const Q: usize>(
    recipe: &Recipe<V>,
    factors: &[V::Real],
    Plane { index, values, slopes: [dx, dy, dz] }: Plane<V>,
) {
    let any = values[0];
    let (rows, points) = (extent(D, 1, Q), Q.pow(D as u32));
    let len = Q * rows;
    let (values, mut slopes) =
        (&mut values[..len], [&mut dx[..len], &mut dy[..len], &mut dz[..len]]);
    let own = &factors[recipe.diffusion_offset * V::COUNT..];

    match recipe.kind.diffusion {
        Diffusion::Absent => {}
        Diffusion::Multilinear => multilinear::diffuse::<V, D, Q>(recipe, factors, index, slopes),
        Diffusion::Orthogonal | Diffusion::Affine => {
            let is_full = recipe.kind.diffusion == Diffusion::Affine;
            let metric = constant_metric(any, own, if is_full { D * (D + 1) / 2 } else { D });
            for j in 0..rows {
                let across = recipe.weight_across::<D>(j, index);
                for i in 0..Q {
                    let weight = across * recipe.weights[i];
                    let [x, y, z] = times::<V, D>(&metric, read(&slopes, j * Q + i));
                    write::<V, D>(&mut slopes, j * Q + i, [weight * x, weight * y, weight * z]);
                }
            }
        }
        Diffusion::Simplex => {
            let metric = constant_metric(any, own, D * (D + 1) / 2);
            for (point, frame) in recipe.frames[index * len..][..len].iter().enumerate() {
                let flux = times::<V, D>(&metric, turn::<V, D, false>(frame, read(&slopes, point)));
                write::<V, D>(&mut slopes, point, turn::<V, D, true>(frame, flux));
            }
        }
        Diffusion::Stored => {
            let own =
                &own[index * len * V::COUNT..][..((D * (D + 1) / 2 - 1) * points + len) * V::COUNT];
            for point in 0..len {
                if const { Q > 2 } {
                    let share = D * (D + 1) / 2 * V::COUNT;
                    prefetch(factors, factors.len() + (index * len + point) * share, share);
                }
                let mut metric = [any; 6];
                for entry in 0..D * (D + 1) / 2 {
                    metric[entry] = any.load(own, entry * points + point);
                }
                let flux = times::<V, D>(&metric, read(&slopes, point));
                write::<V, D>(&mut slopes, point, flux);
            }
        }
        Diffusion::General => {
            for point in 0..len {
                let input = [values[point], slopes[0][point], slopes[1][point], slopes[2][point]];
                for row in 0..D + 1 {
                    let mut sum = any.constant(0.0);
                    for column in 0..D + 1 {
                        let entry = (row * (D + 1) + column) * points + index * len + point;
                        sum = any.load(own, entry).mul_add(input[column], sum);
                    }
                    *(if row == 0 { &mut values[point] } else { &mut slopes[row - 1][point] }) =
                        sum;
                }
            }
        }
    }

    let own = &factors[recipe.mass_offset * V::COUNT..];
    match recipe.kind.mass {
        Mass::Absent => {}
        Mass::Multilinear => multilinear::weigh::<V, D, Q>(recipe, factors, index, values),
        Mass::Affine => {
            for j in 0..rows {
                let across = any.load(own, 0) * recipe.weight_across::<D>(j, index);
                for i in 0..Q {
                    values[j * Q + i] = values[j * Q + i] * (across * recipe.weights[i]);
                }
            }
        }
        Mass::Stored => {
            let own = &own[index * len * V::COUNT..][..len * V::COUNT];
            for point in 0..len {
                values[point] = values[point] * any.load(own, point);
            }
        }
    }
}

/// The symmetric matrix whose first `count` entries are `factors`, and whose others are zero.
#[inline(always)]
fn constant_metric<V: Lanes>(any: V, factors: &[V::Real], count: usize) -> [V; 6] {
    let mut metric = [any.constant(0.0); 6];
    for entry in 0..count {
        metric[entry] = any.load(factors, entry);
    }
    metric
}

#[inline(always)]
fn read<V: Copy>(slopes: &[&mut [V]; 3], point: usize) -> [V; 3] {
    [slopes[0][point], slopes[1][point], slopes[2][point]]
}

#[inline(always)]
fn write<V: Copy, const D: usize>(slopes: &mut [&mut [V]; 3], point: usize, values: [V; 3]) {
    for axis in 0..D {
        slopes[axis][point] = values[axis];
    }
}

/// A symmetric matrix times `slopes`.
#[inline(always)]
fn times<V: Lanes, const D: usize>(metric: &[V; 6], slopes: [V; 3]) -> [V; 3] {
    let mut product = slopes;
    for row in 0..D {
        product[row] = metric[symmetric_entry(D, row, 0)] * slopes[0];
        for column in 1..D {
            product[row] =
                metric[symmetric_entry(D, row, column)].mul_add(slopes[column], product[row]);
        }
    }
    product
}

impl<V: Lanes> Recipe<V> {
    /// The weight of row `j` of plane `k`.
    #[inline(always)]
    pub(super) fn weight_across<const D: usize>(&self, j: usize, k: usize) -> V {
        match D {
            1 => self.weights[0].constant(1.0),
            2 => self.weights[j],
            _ => self.weights[j] * self.weights[k],
        }
    }
}
