//! Finds the side across a face, on this rank or another, and reads it in the order of the side that asks.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::faces::Sides;
use crate::basis::{Rule, Table, contract};
use crate::mesh::{Seams, slots};
use crate::space::Space;

/// What a rank tells others of a side comes before its outflow: whether it has one on that face, its
/// orientation, and its conductance.
const HEAD: usize = 3;

pub(super) struct Neighbours<'a> {
    space: &'a Space,
    sides: &'a Sides,
    /// For each entity, the exclusive or of one plus the number of each side that it is. A side
    /// takes its own out to find the other's.
    sides_of: Vec<AtomicU32>,
    /// The faces that other ranks have too. The side at each of their stitches counts as the first of a
    /// further leaf.
    seams: Seams,
    /// This rank's leaf at each stitch, if it has a side there.
    own_leaves: Vec<Option<usize>>,
    /// The rank at each stitch, and what all have told of their sides.
    ranks: Vec<usize>,
    heard: Vec<f64>,
    /// For two sides' orientations to their face, where the second has each point of the first.
    matches: Vec<Vec<usize>>,
    /// From the points of a line to those of each of its halves.
    halves: [Table; 2],
}

/// What lies across a side.
pub(super) struct Neighbour<'a> {
    pub leaf: usize,
    pub is_coarser: bool,
    /// Whether it comes after the side that asks.
    pub is_later: bool,
    /// As [`Sides::conductance`].
    pub conductance: f64,
    orientation: usize,
    outflow: &'a [f64],
}

impl<'a> Neighbours<'a> {
    pub fn new(space: &'a Space, rule: &Rule, sides: &'a Sides) -> Self {
        let (forest, dimension) = (space.forest(), space.mesh().dimension());
        let entities = (0..forest.trees().entity_count()).into_par_iter();
        let sides_of: Vec<AtomicU32> = entities.map(|_| 0.into()).collect();
        forest.leaves().par_iter().enumerate().with_min_len(256).for_each(|(leaf, &id)| {
            let entities = forest.trees().entities(id);
            for side in 0..2 * dimension {
                let entity = entities[slots::of_side(dimension, side)] as usize;
                sides_of[entity].fetch_xor((leaf * 2 * dimension + side + 1) as u32, Relaxed);
            }
        });

        // The side across the last axis spans the first ones, and so stands for any.
        let (n, slot) = (rule.points.len(), slots::of_side(dimension, 2 * dimension - 2));
        let in_face = |orientation: u8| {
            let points = 0..n.pow(dimension as u32 - 1);
            points.map(move |k| slots::index_in_entity(slot, orientation, n, [k % n, k / n, 0]))
        };
        let matching = |pair: u8| {
            let find = |place| in_face(pair % 8).position(|other| other == place);
            in_face(pair / 8).filter_map(find).collect()
        };
        let half = |half: f64| {
            let points: Vec<f64> = rule.points.iter().map(|x| (half + x) / 2.0).collect();
            Table::values(&rule.points, &points)
        };
        let (matches, halves) = ((0..64).map(matching).collect(), [0.0, 1.0].map(half));
        let (seams, (own_leaves, ranks, heard)) =
            (forest.seams().of_span(dimension - 1), Default::default());
        Self { space, sides, sides_of, seams, own_leaves, ranks, heard, matches, halves }
            .with_other_ranks()
    }

    /// Swaps the sides on the seams with the other ranks, and posts theirs.
    fn with_other_ranks(mut self) -> Self {
        let (count, width) = (2 * self.space.mesh().dimension(), HEAD + self.sides.side_points);
        let mut told = Vec::new();
        for stitch in self.seams.stitches() {
            // On a face that another rank has, this one has at most one side.
            let number = (self.sides_of[stitch.entity].load(Relaxed) as usize).checked_sub(1);
            match number.map(|number| self.own_side(number)) {
                Some(side) => told.extend(
                    [1.0, side.orientation as f64, side.conductance].iter().chain(side.outflow),
                ),
                None => told.resize(told.len() + width, 0.0),
            }
            self.own_leaves.push(number.map(|number| number / count));
            self.ranks.push(stitch.rank);
        }
        self.heard = self.seams.swap(&told, width);
        let leaves = self.space.forest().cell_count()..;
        for ((stitch, row), leaf) in self.seams.stitches().zip(self.heard.chunks(width)).zip(leaves)
        {
            if row[0] == 1.0 {
                self.sides_of[stitch.entity].fetch_xor((leaf * count + 1) as u32, Relaxed);
            }
        }
        self
    }

    /// The leaves of this rank, and those that stand for other ranks' sides.
    pub fn leaf_count(&self) -> usize {
        self.space.forest().cell_count() + self.ranks.len()
    }

    /// Takes the further leaves off `errors`, and adds each to the leaf that it stands for.
    pub fn hand_back(&self, errors: &mut Vec<f64>) {
        let owed = self.seams.swap(&errors.split_off(self.space.forest().cell_count()), 1);
        for (leaf, error) in self.own_leaves.iter().zip(owed) {
            leaf.iter().for_each(|&leaf| errors[leaf] += error);
        }
    }

    /// What is across `side` of `leaf`, unless that is finer leaves or nothing.
    pub fn find(&self, leaf: usize, side: usize) -> Option<Neighbour<'_>> {
        let (forest, dimension) = (self.space.forest(), self.space.mesh().dimension());
        let (trees, id, count) = (forest.trees(), forest.leaves()[leaf], 2 * dimension);
        let (slot, own) = (slots::of_side(dimension, side), leaf * count + side);
        let posted =
            |id: u32| self.sides_of[trees.entities(id)[slot] as usize].load(Relaxed) as usize;
        let (other, is_coarser) = match posted(id) ^ (own + 1) {
            0 if self.space.mask(leaf).borrowed_slots() >> slot & 1 == 1 => {
                (posted(trees.parent(id)?), true)
            }
            other => (other, false),
        };
        let number = other.checked_sub(1)?;
        let Some(stitch) = (number / count).checked_sub(forest.cell_count()) else {
            return Some(Neighbour { is_coarser, is_later: own < number, ..self.own_side(number) });
        };
        let width = HEAD + self.sides.side_points;
        let (head, outflow) = self.heard[stitch * width..][..width].split_at(HEAD);
        let (is_later, orientation) = (forest.comm().rank() < self.ranks[stitch], head[1] as usize);
        Some(Neighbour {
            leaf: number / count,
            is_coarser,
            is_later,
            conductance: head[2],
            orientation,
            outflow,
        })
    }

    fn own_side(&self, number: usize) -> Neighbour<'a> {
        let count = 2 * self.space.mesh().dimension();
        let (leaf, side) = (number / count, number % count);
        Neighbour {
            leaf,
            is_coarser: false,
            is_later: false,
            conductance: self.sides.conductance(self.space.degree(), leaf, side),
            orientation: self.orientation(self.space.forest().leaves()[leaf], side),
            outflow: self.sides.outflow(number),
        }
    }

    fn orientation(&self, id: u32, side: usize) -> usize {
        let slot = slots::of_side(self.space.mesh().dimension(), side);
        self.space.forest().trees().orientations(id)[slot].into()
    }

    /// Sets `across` to the outflow of `other` at the points of `side`, per its reference area.
    /// Returns that area as a share of the other's.
    pub fn read(
        &self,
        leaf: usize,
        side: usize,
        other: &Neighbour,
        across: &mut Vec<f64>,
        spare: &mut Vec<f64>,
    ) -> f64 {
        let (forest, dimension) = (self.space.forest(), self.space.mesh().dimension());
        let (trees, id) = (forest.trees(), forest.leaves()[leaf]);
        let peer = if other.is_coarser { trees.parent(id).unwrap_or(id) } else { id };
        let pair = 8 * self.orientation(peer, side) + other.orientation;
        let area = if other.is_coarser { 1.0 / f64::from(1 << (dimension - 1)) } else { 1.0 };
        across.clear();
        across.extend(self.matches[pair].iter().map(|&point| area * other.outflow[point]));
        if other.is_coarser {
            let (position, axes) = (trees.cell(id).position(), 0..dimension);
            let along = axes.filter(|&axis| axis != side / 2);
            contract(along.map(|axis| &self.halves[position >> axis & 1]), across, spare);
        }
        area
    }
}
