//! The diagonal of a batch's cell matrices, by sum factorisation.

use super::cell_loop::{Batch, Part};
use super::lanes::Lanes;
use super::step::Plane;
use super::sweep::Tall;
use crate::basis::with_node_count;
use crate::device::Element;
use crate::operator::kind::{Diffusion, Mass};
use crate::operator::tables::ShapeTables;
use crate::space::{Mask, slot_of_node};

/// Computes the diagonals of one part's batches.
///
/// The pointwise step is a matrix on components 0, the value, and 1 to d, the slopes. Stepping a
/// unit component gives one column of it, and each entry is then summed against the products of the
/// shape functions that it pairs.
pub(super) struct Diagonal<'a, V: Lanes> {
    part: &'a Part<V>,
    squares: [Tall<V::Real>; 3],
    columns: Vec<Column<V::Real>>,
}

/// A column, the rows of it to sum, and how many times each counts.
type Column<T> = (usize, Vec<(usize, T)>);

impl<'a, V: Lanes> Diagonal<'a, V> {
    /// The lattices of quadrature points that [`Self::of_batch`] needs as scratch.
    pub const LATTICES: usize = 5;

    pub fn new(part: &'a Part<V>) -> Self {
        let kind = part.recipe.kind;
        let (once, twice) = (V::Real::ONE, V::Real::ONE + V::Real::ONE);
        let count = |row: usize, column: usize| match kind.diffusion {
            Diffusion::General => Some(once),
            _ if row == 0 => (column == 0 && kind.mass != Mass::Absent).then_some(once),
            Diffusion::Absent => None,
            _ if row == column => Some(once),
            Diffusion::Orthogonal => None,
            _ => (row < column).then_some(twice),
        };
        let components = 0..=kind.dimension;
        let rows = |column| {
            components.clone().filter_map(|row| Some((row, count(row, column)?))).collect()
        };
        let columns = components.clone().map(|column| (column, rows(column)));
        let columns = columns.filter(|(_, rows): &(_, Vec<_>)| !rows.is_empty()).collect();
        let squares =
            ShapeTables::new(kind.degree, kind.quadrature).squares().each_ref().map(Tall::new);
        Self { part, squares, columns }
    }

    /// Sets `diagonal` to what the batch adds to the diagonal at each of its indices.
    pub fn of_batch(&self, batch: Batch<V::Real>, diagonal: &mut [V], scratch: &mut [V]) {
        let (recipe, any) = (&self.part.recipe, scratch[0]);
        let (kind, zero, one) = (recipe.kind, any.splat(V::Real::ZERO), any.splat(V::Real::ONE));
        let (points, side) = (kind.points(), kind.points_per_axis());
        let plane = side.pow(kind.dimension.min(2) as u32);
        any.vectorize(
            #[inline(always)]
            || {
                diagonal.fill(zero);
                let (components, spare) = scratch.split_at_mut(4 * points);
                for (column, rows) in &self.columns {
                    components.fill(zero);
                    components[column * points..][..points].fill(one);
                    for index in 0..points / plane {
                        let mut lattices = components.chunks_exact_mut(points);
                        let [values, slopes @ ..] = [(); 4].map(|()| {
                            &mut lattices.next().expect("there are four")[index * plane..][..plane]
                        });
                        (self.part.step)(recipe, batch.factors, Plane { index, values, slopes });
                    }
                    for &(row, count) in rows {
                        let (mut from, mut to) = (&mut components[row * points..][..points], &mut *spare);
                        let mut len = points;
                        for axis in 1..=kind.dimension {
                            let table = &self.squares[usize::from(row == axis) + usize::from(*column == axis)];
                            with_node_count!(kind.degree + 1, N => table.reduce::<V, N>(&from[..len], to));
                            len = len / side * (kind.degree + 1);
                            (from, to) = (to, from);
                        }
                        for (sum, &term) in diagonal.iter_mut().zip(&*from) {
                            *sum = any.splat(count).mul_add(term, *sum);
                        }
                    }
                }
            },
        );
        self.redo_hanging(batch, diagonal, scratch);
    }

    /// A hanging node's unknown reaches a whole face or edge, which no tensor product describes. So
    /// its entry comes from applying the cell to that unknown alone, in all lanes at once.
    fn redo_hanging(&self, batch: Batch<V::Real>, diagonal: &mut [V], scratch: &mut [V]) {
        let (degree, count) = (self.part.recipe.kind.degree, diagonal.len());
        let hanging_nodes = |&mask: &u32| {
            let slots = Mask(mask as u16).borrowed_slots();
            (0..count).filter(|&node| slots >> slot_of_node(degree, node) & 1 == 1).collect()
        };
        let lanes: Vec<Vec<usize>> = batch.masks.iter().map(hanging_nodes).collect();
        let (nodes, spare) = scratch.split_at_mut(count);
        for round in 0..lanes.iter().map(Vec::len).max().unwrap_or(0) {
            let units = || {
                lanes
                    .iter()
                    .enumerate()
                    .filter_map(|(lane, nodes)| Some((*nodes.get(round)?, lane)))
            };
            nodes.fill(nodes[0].splat(V::Real::ZERO));
            units().for_each(|(node, lane)| nodes[node].lanes_mut()[lane] = V::Real::ONE);
            self.part.apply(batch, nodes, spare);
            units().for_each(|(node, lane)| {
                diagonal[node].lanes_mut()[lane] = nodes[node].lanes()[lane]
            });
        }
    }
}
