//! Hanging nodes: which faces and edges of a leaf hang, and the interpolation that resolves them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use crate::basis::{self, MAX_DEGREE, Table};
use crate::device::Real;
use crate::mesh::{Forest, slots};

/// Which faces and edges of a leaf border on a coarser leaf.
///
/// Only those that touch the corner it shares with its parent can, so nine bits say it all:
///
/// | Bits | Meaning, for axis a = 0, 1, 2 |
/// | --- | --- |
/// | 0 to 2 | The leaf is the upper half of its parent along a |
/// | 3 to 5 | The face normal to a hangs (3D only) |
/// | 6 to 8 | The edge along a hangs |
///
/// The nodes of a hanging face or edge read the unknowns of the *parent's* face or edge, which the
/// coarser neighbour owns. Interpolating each line of nodes that lies in it to the leaf's half, one
/// axis after the other, then gives the leaf's own values. Nothing hangs if the mask is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Mask(pub u16);

const FACES: usize = 3;
const EDGES: usize = 6;

impl Mask {
    /// The mask of each leaf, or nothing if no leaf hangs.
    pub(super) fn of_leaves(forest: &Forest) -> Vec<Self> {
        let (trees, dimension) = (forest.trees(), forest.mesh().dimension());
        if dimension == 1 || forest.is_uniform() {
            return Vec::new();
        }
        let in_use: Vec<AtomicBool> = (0..trees.entity_count()).map(|_| false.into()).collect();
        forest.leaves().par_iter().for_each(|&id| {
            trees
                .entities(id)
                .iter()
                .for_each(|&entity| in_use[entity as usize].store(true, Relaxed));
        });
        for (stitch, used) in forest.seams().hear(|entity| u8::from(in_use[entity].load(Relaxed))) {
            in_use[stitch.entity].fetch_or(used == 1, Relaxed);
        }
        let mask = |&id: &u32| {
            let Some(parent) = trees.parent(id) else { return Self(0) };
            let position = trees.cell(id).position();
            let hangs = |&bit: &usize| {
                let outer = trees.entities(parent)[Self::slot(position, bit)];
                in_use[outer as usize].load(Relaxed)
            };
            let candidates = if dimension == 3 { FACES..EDGES + 3 } else { EDGES..EDGES + 2 };
            Self::new(position, candidates.filter(hangs))
        };
        forest.leaves().par_iter().map(mask).collect()
    }

    fn new(position: usize, bits: impl Iterator<Item = usize>) -> Self {
        let hanging: u16 = bits.map(|bit| 1 << bit).sum();
        Self(if hanging == 0 { 0 } else { hanging | position as u16 })
    }

    /// The slot of the face or edge that `bit` stands for, in the child at `position`.
    fn slot(position: usize, bit: usize) -> usize {
        let corner = slots::digits(slots::of_corner(position));
        let spans = |axis: usize| (axis == bit % 3) == (bit >= EDGES);
        slots::from_digits([0, 1, 2].map(|axis| if spans(axis) { 1 } else { corner[axis] }))
    }

    fn bit(self, bit: usize) -> bool {
        self.0 >> bit & 1 == 1
    }

    /// Whether anything hangs.
    pub fn hangs(self) -> bool {
        self.0 != 0
    }

    /// The slots that read the parent's unknowns, one bit each.
    pub fn borrowed_slots(self) -> u32 {
        static SLOTS: std::sync::LazyLock<Vec<u32>> = std::sync::LazyLock::new(|| {
            let of_mask = |mask: Mask| {
                let outer = |bit| Mask::slot(usize::from(mask.0) % 8, bit);
                let hangs =
                    |slot| (FACES..9).any(|bit| mask.bit(bit) && slots::lies_in(slot, outer(bit)));
                (0..27).filter(|&slot| hangs(slot)).map(|slot| 1 << slot).sum()
            };
            (0..1 << 9).map(Mask).map(of_mask).collect()
        });
        if self.hangs() { SLOTS[usize::from(self.0)] } else { 0 }
    }

    /// The mask of side `2 * axis + end`, seen as a cell of one dimension less. A side that hangs as
    /// a whole gets the bit of the face normal to its missing axis.
    pub fn of_side(self, side: usize) -> Self {
        let normal = side / 2;
        let [a, b] = [[1, 2], [0, 2], [0, 1]][normal];
        let is_outer = self.bit(normal) == (side % 2 == 1);
        let bits = [
            (FACES + 2, is_outer && self.bit(FACES + normal)),
            (EDGES, self.bit(FACES + b) || is_outer && self.bit(EDGES + a)),
            (EDGES + 1, self.bit(FACES + a) || is_outer && self.bit(EDGES + b)),
        ];
        let position = usize::from(self.bit(a)) + 2 * usize::from(self.bit(b));
        Self::new(position, bits.into_iter().filter(|(_, hangs)| *hangs).map(|(bit, _)| bit))
    }

    /// The lines of nodes to interpolate, in order, in a cell of `dimension` with `n` nodes a side.
    fn lines(self, dimension: usize, n: usize) -> Vec<Line> {
        let extent = |axis| if axis < dimension { n } else { 1 };
        let stride = |axis: usize| n.pow(axis as u32);
        let is_outer = |axis, index| index == usize::from(self.bit(axis)) * (extent(axis) - 1);
        let mut lines = Vec::new();
        for axis in 0..dimension {
            let (b, c) = ((axis + 1) % 3, (axis + 2) % 3);
            for (j, k) in (0..extent(b)).flat_map(|j| (0..extent(c)).map(move |k| (j, k))) {
                let (on_b, on_c) = (is_outer(b, j), is_outer(c, k));
                let in_face = on_b && self.bit(FACES + b) || on_c && self.bit(FACES + c);
                if in_face || on_b && on_c && self.bit(EDGES + axis) {
                    let (start, stride) =
                        ((j * stride(b) + k * stride(c)) as u16, stride(axis) as u8);
                    lines.push(Line { start, stride, half: self.bit(axis).into() });
                }
            }
        }
        lines
    }
}

#[derive(Clone, Copy)]
struct Line {
    start: u16,
    stride: u8,
    half: u8,
}

/// The table that takes a polynomial of `degree` to the nodes of half 0 or 1 of its interval.
pub(crate) fn half_table(degree: usize, half: usize) -> Table {
    let nodes = basis::nodes(degree);
    Table::values(nodes, &nodes.iter().map(|x| (half as f64 + x) / 2.0).collect::<Vec<_>>())
}

type Square<T> = [[T; MAX_DEGREE + 1]; MAX_DEGREE + 1];

/// Applies the constraints of any [`Mask`] to the nodal values of one cell, on the host.
pub(crate) struct Constraints<T> {
    n: usize,
    halves: [Square<T>; 2],
    transposed_halves: [Square<T>; 2],
    dimension: usize,
    lines: Vec<std::sync::OnceLock<Vec<Line>>>,
}

impl<T: Real> Constraints<T> {
    /// For cells of this dimension and degree.
    pub fn new(dimension: usize, degree: usize) -> Self {
        let n = degree + 1;
        let square = |table: Table| {
            let entry = |i, j| if i < n && j < n { T::from_f64(table[(i, j)]) } else { T::ZERO };
            std::array::from_fn(|i| std::array::from_fn(|j| entry(i, j)))
        };
        let halves = [0, 1].map(|half| square(half_table(degree, half)));
        let transposed_halves = [0, 1].map(|half| square(half_table(degree, half).transposed()));
        Self { n, halves, transposed_halves, dimension, lines: vec![Default::default(); 1 << 9] }
    }

    /// Turns gathered unknowns into the cell's own nodal values. `value` picks the number out of
    /// each of `nodes`, which may hold several cells side by side.
    #[inline]
    pub fn resolve<N>(&self, mask: Mask, nodes: &mut [N], value: impl Fn(&mut N) -> &mut T) {
        if mask.hangs() {
            self.sweep(self.lines(mask).iter(), &self.halves, nodes, value);
        }
    }

    /// The transpose of [`Self::resolve`], before a scatter.
    #[inline]
    pub fn distribute<N>(&self, mask: Mask, nodes: &mut [N], value: impl Fn(&mut N) -> &mut T) {
        if mask.hangs() {
            self.sweep(self.lines(mask).iter().rev(), &self.transposed_halves, nodes, value);
        }
    }

    fn lines(&self, mask: Mask) -> &[Line] {
        self.lines[usize::from(mask.0)].get_or_init(|| mask.lines(self.dimension, self.n))
    }

    fn sweep<'a, N>(
        &self,
        lines: impl Iterator<Item = &'a Line>,
        halves: &[Square<T>; 2],
        nodes: &mut [N],
        value: impl Fn(&mut N) -> &mut T,
    ) {
        basis::with_node_count!(self.n, COUNT => for line in lines {
            let place = |i: usize| usize::from(line.start) + i * usize::from(line.stride);
            let old: [T; COUNT] = std::array::from_fn(|i| *value(&mut nodes[place(i)]));
            for (i, row) in halves[usize::from(line.half)][..COUNT].iter().enumerate() {
                let terms = (1..COUNT).map(|j| row[j] * old[j]);
                *value(&mut nodes[place(i)]) = terms.fold(row[0] * old[0], |sum, term| sum + term);
            }
        });
    }
}
