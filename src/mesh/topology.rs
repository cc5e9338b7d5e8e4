//! Which vertices, edges and faces the pieces share.
//!
//! An edge or face belongs to its lowest vertex. Each vertex sorts the few that it owns, so all
//! vertices work at once and no large sort or table is needed.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::pattern::Turn;
use super::pieces::Pieces;

/// With this many pieces, vertices fit in a [`Key`] and entities in 32 bits.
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

/// A part as its lowest vertex lists it: three other vertices of 28 bits each, in the part's own
/// order, then the piece, the part and its turn. Equal parts sort together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key(u128);

impl Key {
    fn new(others: [u32; 3], Part { piece, part }: Part, turn: Turn) -> Self {
        let vertices = others.into_iter().fold(0, |key, vertex| key << 28 | u128::from(vertex));
        Self(vertices << 40 | (piece as u128) << 8 | (part as u128) << 3 | u128::from(turn.0))
    }

    fn vertices(self) -> u128 {
        self.0 >> 40
    }

    fn part(self) -> Part {
        Part { piece: (self.0 >> 8) as u32 as usize, part: usize::from(self.0 as u8 >> 3) }
    }

    fn turn(self) -> Turn {
        Turn(self.0 as u8 % 8)
    }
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
            let vertices = &pieces.list[piece].vertices;
            for (part, corners) in pattern.parts[..pattern.interior()].iter().enumerate() {
                let (place, turn) = (entities[part] / 8, Turn(entities[part] as u8 % 8));
                entities[part] = firsts[vertices[corners[turn.start()]] as usize] + place;
                turns[part] = turn;
            }
            entities[pattern.interior()] = interiors[piece];
        });
        topology.vertex_entities = firsts;
        Ok(topology)
    }

    /// Lists the edges and sides that `vertex` owns, sorted.
    fn list_owned(&self, vertex: u32, keys: &mut Vec<Key>) {
        keys.clear();
        for index in self.stars.around(vertex).iter().map(|&index| index as usize) {
            let piece = &self.pieces.list[index];
            let corner = piece.mask(|other| other == vertex).trailing_zeros() as usize;
            let lower = piece.mask(|other| other < vertex);
            for meeting in &self.pieces.pattern(index).meeting[corner] {
                if meeting.mask & lower == 0 {
                    let at = |k: usize| piece.vertices[usize::from(meeting.others[k] % 8)];
                    let (next, previous) = (at(0), at(1));
                    let turn =
                        Turn::new(meeting.start.into(), meeting.is_far_end | (next > previous));
                    let others = [next.min(previous), next.max(previous), at(2)];
                    keys.push(Key::new(
                        others,
                        Part { piece: index, part: meeting.part.into() },
                        turn,
                    ));
                }
            }
        }
        keys.sort_unstable();
    }

    /// Notes for each listed part its place among the vertex's entities, times 8, plus its turn.
    /// Returns the number of those entities.
    fn number_owned(&self, keys: &[Key], places: &[AtomicU32], findings: &mut Findings) -> u32 {
        let mut count = 1;
        for same in keys.chunk_by(|a, b| a.vertices() == b.vertices()) {
            let first = same[0].part();
            let pattern = self.pieces.pattern(first.piece);
            if pattern.shape.dimension() > 1 {
                for key in same {
                    places[self.slot(key.part())]
                        .store(8 * count + u32::from(key.turn().0), Relaxed);
                }
                count += pattern.entity_count(first.part);
            }
            if !pattern.sides.contains(&first.part) {
                continue;
            }
            // Pieces on opposite sides of a side run around it in opposite directions.
            let are_alike = |[a, b]: &[Key; 2]| a.turn().is_backwards() == b.turn().is_backwards();
            match *same {
                [_] => findings.boundary.push(first),
                [a, b] if !are_alike(&[a, b]) => {}
                _ => {
                    let pairs = [(0, 1), (0, 2), (1, 2)].into_iter();
                    let alike = pairs.map(|(i, j)| [same[i], same[j]]).find(are_alike);
                    findings.overlap = findings.overlap.or(alike.map(|pair| pair.map(Key::part)));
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
    pub fn into_cells(mut self, dimension: usize) -> (Vec<u32>, Vec<u8>) {
        const CHUNK: usize = 4096;
        let (slots, first_cells) = (3usize.pow(dimension as u32), &self.pieces.first_cells);
        if self.pieces.cell_count() == self.pieces.list.len() {
            // Each whole piece has a part for each slot, so its row is only put in another order.
            let pattern = &self.pieces.pattern(0).cells[0].slots;
            let rows = self.entities.par_chunks_mut(slots).zip(self.turns.par_chunks_mut(slots));
            rows.for_each(|(entities, turns)| {
                let mut parts = [(0, Turn::default()); 27];
                (0..slots).for_each(|part| parts[part] = (entities[part], turns[part]));
                for ((slot, entity), turn) in pattern.iter().zip(entities).zip(turns) {
                    *entity = parts[slot.carrier].0;
                    turn.0 = slot.place_and_orientation(parts[slot.carrier].1).1;
                }
            });
            return (self.entities, self.turns.into_iter().map(|turn| turn.0).collect());
        }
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
