//! The operator on one batch of cells, from nodal values to nodal values.
//!
//! `D` is the dimension, `N` the nodes and `Q` the quadrature points along an axis. Lattices are
//! worked plane by plane, so that most sweeps stay in the first-level cache.

use super::lanes::Lanes;
use super::simplex::{self, Frame};
use super::step::{self, Plane};
use super::sweep::{Across, EvenOdd, MAX_POINTS, Write, read_line, write_line};
use crate::basis::{Quadrature, with_node_count};

use crate::operator::kind::{Diffusion, Kind, Mass};
use crate::operator::tables::ShapeTables;

/// A kind of cell, with its tables.
pub(super) struct Recipe<V: Lanes> {
    pub kind: Kind,
    pub diffusion_offset: usize,
    pub mass_offset: usize,
    pub points: [V; MAX_POINTS],
    pub squared_points: [V; MAX_POINTS],
    pub weights: [V; MAX_POINTS],
    pub frames: Vec<Frame<V::Real>>,
    values: EvenOdd<V, true>,
    values_transposed: EvenOdd<V, true>,
    derivative: EvenOdd<V, false>,
    derivative_transposed: EvenOdd<V, false>,
    mass: EvenOdd<V, true>,
    stiffness: EvenOdd<V, true>,
}

impl<V: Lanes> Recipe<V> {
    pub fn new(zero: V, kind: Kind) -> Self {
        let tables = ShapeTables::new(kind.degree, kind.quadrature);
        let padded =
            |list: &[f64]| std::array::from_fn(|i| zero.constant(*list.get(i).unwrap_or(&0.0)));
        Self {
            kind,
            diffusion_offset: kind.diffusion_offset(),
            mass_offset: kind.mass_offset(),
            points: padded(&tables.points),
            squared_points: padded(&tables.points.iter().map(|x| x * x).collect::<Vec<_>>()),
            weights: padded(tables.weights),
            frames: simplex::frames(kind),
            values: EvenOdd::new(zero, &tables.values),
            values_transposed: EvenOdd::new(zero, &tables.values.transposed()),
            derivative: EvenOdd::new(zero, &tables.derivative),
            derivative_transposed: EvenOdd::new(zero, &tables.derivative.transposed()),
            mass: EvenOdd::new(zero, &tables.mass),
            stiffness: EvenOdd::new(zero, &tables.stiffness),
        }
    }

    /// The stiffness matrix times `line`, less a constant, on which it vanishes. The constant's
    /// round-off would act as a source that grows with the square of the cells across the body.
    #[inline(always)]
    fn stiffness_times<const N: usize>(&self, mut line: [V; N]) -> [V; N] {
        let constant = line[N / 2];
        for i in 0..N {
            line[i] = line[i] - constant;
        }
        self.stiffness.times(line)
    }
}

/// Applies the cell operator to `nodes` in place, given the batch's factors, and scratch memory for
/// two values per quadrature point.
pub(super) type Kernel<V> = fn(&Recipe<V>, &[<V as Lanes>::Real], nodes: &mut [V], spare: &mut [V]);

/// The kernel for `kind`, and its pointwise step alone.
pub(super) fn select<V: Lanes>(kind: Kind) -> (Kernel<V>, step::Step<V>) {
    fn of_size<V: Lanes, const D: usize, const N: usize, const OVER: usize>(
        kind: Kind,
    ) -> (Kernel<V>, step::Step<V>) {
        let (kernel, step): (Kernel<V>, step::Step<V>) = match kind.quadrature {
            Quadrature::Lobatto => (at_points::<V, D, N>, step::outlined::<V, D, N>),
            Quadrature::Gauss => (through_points::<V, D, N, N>, step::outlined::<V, D, N>),
            Quadrature::Over => (through_points::<V, D, N, OVER>, step::outlined::<V, D, OVER>),
        };
        (if kind.is_kronecker() { kronecker::<V, D, N> } else { kernel }, step)
    }
    with_node_count!(kind.degree + 1, N => match kind.dimension {
        1 => of_size::<V, 1, N, { N + 1 }>(kind),
        2 => of_size::<V, 2, N, { N + 1 }>(kind),
        _ => of_size::<V, 3, N, { N + 1 }>(kind),
    })
}

/// The extent along `axis` of a lattice of `dimension` with `n` points a side.
#[inline(always)]
pub(super) const fn extent(dimension: usize, axis: usize, n: usize) -> usize {
    if axis < dimension { n } else { 1 }
}

/// Interpolates to the quadrature points, applies the operator there, and tests with the shape
/// functions.
fn through_points<V: Lanes, const D: usize, const N: usize, const Q: usize>(
    recipe: &Recipe<V>,
    factors: &[V::Real],
    nodes: &mut [V],
    spare: &mut [V],
) {
    nodes[0].vectorize(
        #[inline(always)]
        || {
            let (points, spare) = spare.split_at_mut(Q.pow(D as u32));
            resample::<V, D, N, Q>(&recipe.values, nodes, points, spare);
            at_points::<V, D, Q>(recipe, factors, points, spare);
            resample::<V, D, Q, N>(&recipe.values_transposed, points, nodes, spare);
        },
    );
}

/// Applies `table` along every axis.
#[inline(always)]
fn resample<V: Lanes, const D: usize, const C: usize, const R: usize>(
    table: &EvenOdd<V, true>,
    from: &[V],
    to: &mut [V],
    spare: &mut [V],
) {
    if D == 1 {
        return table.sweep::<C, R>(Across { inner: 1, outer: 1 }, from, to, Write::Replace);
    }
    let planes = if D == 3 { &mut *spare } else { &mut *to };
    for k in 0..extent(D, 2, C) {
        let mut rows = [[from[0]; R]; C];
        let (rows, plane) = (rows.as_flattened_mut(), &mut planes[k * R * R..]);
        table.sweep::<C, R>(
            Across { inner: 1, outer: C },
            &from[k * C * C..],
            rows,
            Write::Replace,
        );
        table.sweep::<C, R>(Across { inner: R, outer: 1 }, rows, plane, Write::Replace);
    }
    if D == 3 {
        table.sweep::<C, R>(Across { inner: R * R, outer: 1 }, spare, to, Write::Replace);
    }
}

/// The operator on values at the quadrature points: differentiate, step, and the transpose.
#[inline(never)]
fn at_points<V: Lanes, const D: usize, const Q: usize>(
    recipe: &Recipe<V>,
    factors: &[V::Real],
    values: &mut [V],
    spare: &mut [V],
) {
    let any = values[0];
    any.vectorize(
        #[inline(always)]
        || {
            let (rows, planes) = (extent(D, 1, Q), extent(D, 2, Q));
            let (values, dz) = (&mut values[..Q * rows * planes], &mut spare[..Q * rows * planes]);
            let along_x = Across { inner: 1, outer: rows };
            let along_y = Across { inner: Q, outer: 1 };
            let along_z = Across { inner: Q * Q, outer: 1 };
            let Recipe { kind, derivative, derivative_transposed: transposed, .. } = recipe;
            let has_gradient = kind.diffusion != Diffusion::Absent;
            let has_value = kind.mass != Mass::Absent || kind.diffusion == Diffusion::General;

            if D == 3 && has_gradient {
                derivative.sweep::<Q, Q>(along_z, values, dz, Write::Replace);
            }
            let (mut dx, mut dy) = ([[any; Q]; Q], [[any; Q]; Q]);
            let (dx, dy) = (dx.as_flattened_mut(), dy.as_flattened_mut());
            for index in 0..planes {
                let values = &mut values[index * Q * rows..][..Q * rows];
                if has_gradient {
                    derivative.sweep::<Q, Q>(along_x, values, dx, Write::Replace);
                    if D > 1 {
                        derivative.sweep::<Q, Q>(along_y, values, dy, Write::Replace);
                    }
                }
                let slopes = [&mut *dx, &mut *dy, &mut dz[index * Q * rows..]];
                step::apply::<V, D, Q>(recipe, factors, Plane { index, values, slopes });
                if has_gradient {
                    if has_value {
                        transposed.sweep::<Q, Q>(along_x, dx, values, Write::Add);
                    } else {
                        transposed.sweep::<Q, Q>(along_x, dx, values, Write::Replace);
                    }
                    if D > 1 {
                        transposed.sweep::<Q, Q>(along_y, dy, values, Write::Add);
                    }
                }
            }
            if D == 3 && has_gradient {
                transposed.sweep::<Q, Q>(along_z, dz, values, Write::Add);
            }
        },
    );
}

/// The shortcut for orthogonal cells. Axis by axis it carries the pair of the mass matrix and of the
/// operator so far, each applied to the input: `(m, a)` becomes `(M m, M a + g K m)`.
fn kronecker<V: Lanes, const D: usize, const N: usize>(
    recipe: &Recipe<V>,
    factors: &[V::Real],
    nodes: &mut [V],
    spare: &mut [V],
) {
    let any = nodes[0];
    any.vectorize(
        #[inline(always)]
        || {
            let (rows, planes) = (extent(D, 1, N), extent(D, 2, N));
            let (nodes, massed) =
                (&mut nodes[..N * rows * planes], &mut spare[..N * rows * planes]);
            let has_mass = recipe.kind.mass != Mass::Absent;
            let density = if has_mass { any.load(factors, D) } else { any.constant(0.0) };
            for k in 0..planes {
                for start in (0..rows).map(|j| (k * rows + j) * N) {
                    let input: [V; N] = read_line(nodes, start, 1);
                    let mass: [V; N] = recipe.mass.times(input);
                    let mut operator: [V; N] = recipe.stiffness_times(input);
                    for i in 0..N {
                        operator[i] = any.load(factors, 0).mul_add(operator[i], density * mass[i]);
                    }
                    write_line(massed, start, 1, mass);
                    write_line(nodes, start, 1, operator);
                }
                for start in (0..if D > 1 { N } else { 0 }).map(|i| k * N * N + i) {
                    let mass =
                        extend::<V, N>(recipe, any.load(factors, 1), massed, nodes, start, N);
                    if D == 3 {
                        write_line::<V, N>(massed, start, N, recipe.mass.times(mass));
                    }
                }
            }
            for start in 0..if D == 3 { N * N } else { 0 } {
                extend::<V, N>(recipe, any.load(factors, 2), massed, nodes, start, N * N);
            }
        },
    );
}

/// Replaces one line of `operator` by `M operator + g K massed`, and returns that line of `massed`.
#[inline(always)]
fn extend<V: Lanes, const N: usize>(
    recipe: &Recipe<V>,
    g: V,
    massed: &[V],
    operator: &mut [V],
    start: usize,
    stride: usize,
) -> [V; N] {
    let mass: [V; N] = read_line(massed, start, stride);
    let stiff: [V; N] = recipe.stiffness_times(mass);
    let mut sum: [V; N] = recipe.mass.times::<N, N>(read_line(operator, start, stride));
    for i in 0..N {
        sum[i] = g.mul_add(stiff[i], sum[i]);
    }
    write_line(operator, start, stride, sum);
    mass
}
