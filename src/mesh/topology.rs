//! Which vertices, edges and faces the pieces share.
//!
//! An edge or face belongs to its lowest vertex. Each vertex sorts the few that it owns, so all
//! vertices work at once and no large sort or table is needed.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::pattern::Turn;
use super::pieces::Pieces;

/// A key has room for this many pieces, whose entities then fit in 32 bits too.
pub(super) const MAX_PIECES: usize = 1 << 25;

/// One part of one piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Part {
    pub piece: usize,
    pub part: usize,
}

pub(super) struct Topology<'a> {
    pub pieces: &'a Pieces,
    /// The pieces around each vertex.
    stars: Stars,
    /// The greatest number of parts that a piece has.
    stride: usize,
    /// By piece and part: the first of the entities that the part carries.
    pub entities: Vec<u32>,
    /// By piece and part.
    pub turns: Vec<Turn>,
    pub vertex_entities: Vec<u32>,
    pub entity_count: usize,
    /// The sides that only one piece has, ascending.
    pub boundary: Vec<Part>,
}

/// What some vertices found among the parts that they own.
#[derive(Default)]
struct Findings {
    boundary: Vec<Part>,
    overlap: Option<[Part; 2]>,
}

impl<'a> Topology<'a> {
    /// Fails with two sides that coincide and have their pieces on the same side of them.
    pub fn new(pieces: &'a Pieces, vertex_count: usize) -> Result<Self, [Part; 2]> {
        const CHUNK: usize = 1024;
        let stride = pieces.forms.iter().map(|form| form.pattern.parts.len()).max().unwrap_or(1);
        let mut topology = Self {
            pieces,
            stars: Stars::new(pieces, vertex_count),
            stride,
            entities: Vec::new(),
            turns: vec![Turn::default(); pieces.list.len() * stride],
            vertex_entities: Vec::new(),
            entity_count: 0,
            boundary: Vec::new(),
        };
        let places = (0..topology.turns.len()).into_par_iter().map(|_| AtomicU32::new(0));
        let places: Vec<_> = places.collect();
        let mut firsts = vec![0; vertex_count];
        let count_chunk = |(chunk, counts): (usize, &mut [u32])| {
            let (mut findings, mut keys) = (Findings::default(), Vec::new());
            for (vertex, count) in (chunk * CHUNK..).zip(counts) {
                topology.list_owned(vertex as u32, &mut keys);
                *count = topology.number_owned(&keys, &places, &mut findings);
            }
            findings
        };
        let found: Vec<_> = firsts.par_chunks_mut(CHUNK).enumerate().map(count_chunk).collect();
        if let Some(overlap) = found.iter().find_map(|findings| findings.overlap) {
            return Err(overlap);
        }
        topology.boundary = found.into_iter().flat_map(|findings| findings.boundary).collect();
        topology.boundary.par_sort_unstable();

        let mut total = 0;
        let mut next = |count: u32| {
            total += count;
            total - count
        };
        firsts.iter_mut().for_each(|first| *first = next(*first));
        let patterns = (0..pieces.list.len()).map(|piece| pieces.pattern(piece));
        let interiors: Vec<_> = patterns.map(|p| next(p.entity_count(p.interior()))).collect();
        topology.entity_count = total as usize;

        topology.entities = places.into_iter().map(AtomicU32::into_inner).collect();
        let rows =
            topology.entities.par_chunks_mut(stride).zip(topology.turns.par_chunks_mut(stride));
        rows.enumerate().for_each(|(piece, (entities, turns))| {
            let pattern = pieces.pattern(piece);
            for (part, corners) in pattern.parts[..pattern.interior()].iter().enumerate() {
                let ring = pieces.list[piece].at(corners);
                turns[part] = Turn::of(&ring);
                entities[part] += firsts[ring[turns[part].start()] as usize];
            }
            entities[pattern.interior()] = interiors[piece];
        });
        topology.vertex_entities = firsts;
        Ok(topology)
    }

    /// Lists the edges and sides that `vertex` owns, each as its other vertices in its own order
    /// and then its slot, sorted.
    fn list_owned(&self, vertex: u32, keys: &mut Vec<u128>) {
        keys.clear();
        for &index in self.stars.around(vertex) {
            let (piece, pattern) =
                (&self.pieces.list[index as usize], self.pieces.pattern(index as usize));
            let corner = piece.mask(|other| other == vertex).trailing_zeros() as usize;
            let lower = piece.mask(|other| other < vertex);
            for &part in &pattern.meeting[corner] {
                if pattern.masks[part] & lower != 0 {
                    continue;
                }
                let corners = &pattern.parts[part];
                let start = corners.iter().position(|&c| c == corner).unwrap_or(0);
                let at = |k: usize, n: usize| piece.vertices[corners[(start + k) % n]];
                let [a, b, opposite] = match corners.len() {
                    1 => [0; 3],
                    2 => [at(1, 2), 0, 0],
                    3 => [at(1, 3), at(2, 3), 0],
                    _ => [at(1, 4), at(3, 4), at(2, 4)],
                };
                // Pieces on opposite sides of a side run around it in opposite directions.
                let direction = match corners.len() {
                    1 => corner as u32,
                    2 => start as u32,
                    _ => u32::from(a > b),
                };
                let slot = (index * 32 + part as u32) * 2 + direction;
                let words = [a.min(b), a.max(b), opposite, slot];
                keys.push(words.into_iter().fold(0, |key, word| key << 32 | u128::from(word)));
            }
        }
        keys.sort_unstable();
    }

    /// Gives each listed part its place among the vertex's entities, and returns their count.
    fn number_owned(&self, keys: &[u128], places: &[AtomicU32], findings: &mut Findings) -> u32 {
        let decode =
            |key: u128| Part { piece: key as u32 as usize / 64, part: key as usize / 2 % 32 };
        let mut count = 1;
        for same in keys.chunk_by(|a, b| a >> 32 == b >> 32) {
            let first = decode(same[0]);
            let pattern = self.pieces.pattern(first.piece);
            if pattern.shape.dimension() > 1 {
                same.iter().for_each(|&key| places[self.slot(decode(key))].store(count, Relaxed));
                count += pattern.entity_count(first.part);
            }
            if !pattern.sides.contains(&first.part) {
                continue;
            }
            match *same {
                [_] => findings.boundary.push(first),
                [a, b] if (a ^ b) & 1 == 1 => {}
                _ => {
                    let pairs = [(0, 1), (0, 2), (1, 2)].into_iter();
                    let mut pairs = pairs.map(|(i, j)| [same[i], same[j]]);
                    let alike = pairs.find(|[a, b]| (a ^ b) & 1 == 0);
                    findings.overlap = findings.overlap.or(alike.map(|pair| pair.map(decode)));
                }
            }
        }
        count
    }

    #[inline]
    pub fn slot(&self, Part { piece, part }: Part) -> usize {
        piece * self.stride + part
    }

    /// The first of the entities that `part` carries.
    pub fn entity(&self, part: Part) -> u32 {
        self.entities[self.slot(part)]
    }

    /// The parts that have exactly these vertices, or that a quadrilateral of them was split into.
    pub fn find(&self, vertices: &[u32]) -> Vec<Part> {
        let mut found = Vec::new();
        // Each half of a quadrilateral has one of two opposite vertices.
        let starts = vertices.iter().step_by(2).take(if vertices.len() == 4 { 2 } else { 1 });
        for piece in starts.flat_map(|&vertex| self.stars.around(vertex)).map(|&p| p as usize) {
            let mask = self.pieces.list[piece].mask(|vertex| vertices.contains(&vertex));
            let (count, form) = (mask.count_ones() as usize, self.pieces.form(piece));
            if count == vertices.len() || (count == 3 && form.is_split()) {
                let shared = &form.pattern.masks[..form.pattern.interior()];
                found.extend(
                    shared.iter().position(|&m| m == mask).map(|part| Part { piece, part }),
                );
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    /// The entities and orientations of all cells.
    pub fn of_cells(&self, dimension: usize) -> (Vec<u32>, Vec<u8>) {
        const CHUNK: usize = 4096;
        let (slots, first_cells) = (3usize.pow(dimension as u32), &self.pieces.first_cells);
        let length = slots * self.pieces.cell_count();
        let (mut entities, mut orientations) = (vec![0; length], vec![0; length]);
        let chunks = entities.par_chunks_mut(CHUNK * slots);
        let chunks = chunks.zip(orientations.par_chunks_mut(CHUNK * slots)).enumerate();
        chunks.for_each(|(chunk, (entities, orientations))| {
            let mut piece = first_cells.partition_point(|&first| first <= chunk * CHUNK) - 1;
            let rows = entities.chunks_mut(slots).zip(orientations.chunks_mut(slots));
            for (cell, (entities, orientations)) in (chunk * CHUNK..).zip(rows) {
                piece += usize::from(cell == first_cells[piece + 1]);
                let slots = &self.pieces.pattern(piece).cells[cell - first_cells[piece]].slots;
                for ((slot, entity), orientation) in slots.iter().zip(entities).zip(orientations) {
                    let carrier = self.slot(Part { piece, part: slot.carrier });
                    let (place, met) = slot.place_and_orientation(self.turns[carrier]);
                    (*entity, *orientation) = (self.entities[carrier] + u32::from(place), met);
                }
            }
        });
        (entities, orientations)
    }
}

/// The pieces around each vertex, as compressed rows.
struct Stars {
    starts: Vec<u32>,
    pieces: Vec<u32>,
}

impl Stars {
    fn new(pieces: &Pieces, vertex_count: usize) -> Self {
        let vertices = |piece: usize| {
            let count = pieces.pattern(piece).shape.vertex_count();
            pieces.list[piece].vertices[..count].iter().map(|&vertex| vertex as usize)
        };
        let mut starts = vec![0; vertex_count + 1];
        (0..pieces.list.len()).flat_map(vertices).for_each(|vertex| starts[vertex] += 1);
        for vertex in 0..vertex_count {
            starts[vertex + 1] += starts[vertex];
        }
        let mut around = vec![0; starts[vertex_count] as usize];
        for piece in (0..pieces.list.len()).rev() {
            for vertex in vertices(piece) {
                starts[vertex] -= 1;
                around[starts[vertex] as usize] = piece as u32;
            }
        }
        Self { starts, pieces: around }
    }

    fn around(&self, vertex: u32) -> &[u32] {
        let [start, end] = [vertex, vertex + 1].map(|v| self.starts[v as usize] as usize);
        &self.pieces[start..end]
    }
}
