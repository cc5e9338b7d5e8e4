//! How each shape becomes tensor cells, and which of its parts their entities lie in.
//!
//! The *parts* of a shape are its vertices, edges, faces and interior. Cutting puts a vertex at the
//! centre of each part and makes one cell at each old vertex, with its axes along the old edges.
//! Each entity of the cut then runs from the centre of one part to the centre of a part around it,
//! its *carrier*. A part's entities are numbered together, so cutting needs no search.

use std::sync::LazyLock;

use super::shape::LEXICOGRAPHIC;
use super::{Shape, Vector};

/// How a list of the vertices around an edge or face differs from the part's own order, which
/// starts at the lowest vertex and goes on to the lower of its neighbours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Turn(pub u8);

impl Turn {
    #[inline]
    pub fn new(start: usize, backwards: bool) -> Self {
        Self(2 * start as u8 + u8::from(backwards))
    }

    #[inline]
    pub fn of(vertices: &[u32]) -> Self {
        let n = vertices.len();
        let start = (1..n).fold(0, |low, k| if vertices[k] < vertices[low] { k } else { low });
        let next = if start + 1 == n { 0 } else { start + 1 };
        let previous = if start == 0 { n - 1 } else { start - 1 };
        Self::new(start, vertices[next] > vertices[previous])
    }

    /// Where in the list the part's own order starts.
    pub fn start(self) -> usize {
        usize::from(self.0 / 2)
    }

    pub fn is_backwards(self) -> bool {
        self.0 % 2 == 1
    }

    /// The place in the part's own order of vertex `k` of the list's `n`.
    pub fn place(self, k: usize, n: usize) -> usize {
        if self.is_backwards() { (n + self.start() - k) % n } else { (n + k - self.start()) % n }
    }
}

/// The parts of a shape and the cells that it becomes.
pub(super) struct Pattern {
    pub shape: Shape,
    pub is_cut: bool,
    /// The vertices of each part: vertices, then edges, then faces, then the interior.
    pub parts: Vec<Vec<usize>>,
    /// The same, as bits.
    pub masks: Vec<u8>,
    /// The parts that are the shape's sides.
    pub sides: std::ops::Range<usize>,
    /// The edges and sides that meet at each vertex.
    pub meeting: Vec<Vec<Meeting>>,
    pub cells: Vec<CellPattern>,
}

/// An edge or side as one of its vertices sees it.
pub(super) struct Meeting {
    pub part: u8,
    pub mask: u8,
    /// The next, previous and opposite vertices. The vertex itself stands for any that it lacks.
    pub others: [u8; 3],
    /// Where the vertex is in the part's list.
    pub start: u8,
    /// Whether it is the far end of a line or an edge.
    pub is_far_end: bool,
}

impl Meeting {
    fn new(part: usize, vertices: &[usize], vertex: usize) -> Option<Self> {
        let (start, n) = (vertices.iter().position(|&v| v == vertex)?, vertices.len());
        let others =
            [1, n - 1, if n == 4 { 2 } else { 0 }].map(|k| vertices[(start + k) % n] as u8);
        let is_far_end = (n, vertex) == (1, 1) || (n, start) == (2, 1);
        Some(Self {
            part: part as u8,
            mask: mask(vertices),
            others,
            start: start as u8,
            is_far_end,
        })
    }
}

fn mask(vertices: &[usize]) -> u8 {
    vertices.iter().map(|vertex| 1 << vertex).sum()
}

pub(super) struct CellPattern {
    /// The part at whose centre each corner lies.
    pub corners: Vec<usize>,
    pub slots: Vec<Slot>,
}

/// One of a cell's 3^d entities.
pub(super) struct Slot {
    pub carrier: usize,
    /// For each [`Turn`] of the carrier: the entity's place among the carrier's, and its
    /// orientation.
    by_turn: [(u8, u8); 8],
}

impl Slot {
    #[inline]
    pub fn place_and_orientation(&self, turn: Turn) -> (u8, u8) {
        self.by_turn[usize::from(turn.0 % 8)]
    }
}

impl Pattern {
    /// Pyramids have no pattern, and only tensor shapes can be left whole.
    pub fn get(shape: Shape, is_cut: bool) -> &'static Self {
        static ALL: LazyLock<Vec<Pattern>> = LazyLock::new(|| {
            let whole = (1..=3).map(|dimension| Pattern::new(Shape::tensor(dimension), false));
            let cut = Shape::ALL.into_iter().filter(|&s| s.dimension() > 1 && s != Shape::Pyramid);
            whole.chain(cut.map(|shape| Pattern::new(shape, true))).collect()
        });
        let found = ALL.iter().find(|pattern| (pattern.shape, pattern.is_cut) == (shape, is_cut));
        found.expect("pyramids are split, and bodies with simplices are cut")
    }

    pub fn interior(&self) -> usize {
        self.parts.len() - 1
    }

    /// The number of entities that `part` carries: one for each of its own parts, if it is cut.
    #[inline]
    pub fn entity_count(&self, part: usize) -> u32 {
        match self.parts[part].len() as u32 {
            _ if !self.is_cut => 1,
            _ if part == self.interior() => self.parts.len() as u32,
            n @ (1 | 2) => 2 * n - 1,
            n => 2 * n + 1,
        }
    }

    /// The cells that lie on the side `part`, each with its own side.
    pub fn cell_sides(&self, part: usize) -> impl Iterator<Item = (usize, usize)> {
        let sides = 2 * self.shape.dimension();
        let all = (0..self.cells.len() * sides).map(move |k| (k / sides, k % sides));
        all.filter(move |&(cell, side)| {
            let (slots, step) = (&self.cells[cell].slots, 3usize.pow(side as u32 / 2));
            slots[slots.len() / 2 - step + 2 * step * (side % 2)].carrier == part
        })
    }

    fn new(shape: Shape, is_cut: bool) -> Self {
        let (dimension, n) = (shape.dimension(), shape.vertex_count());
        let mut parts: Vec<_> = (0..n).map(|vertex| vec![vertex]).collect();
        if dimension > 1 {
            parts.extend(shape.edges().iter().chain(shape.faces()).map(|part| part.to_vec()));
        }
        let sides = parts.len() - shape.sides().len()..parts.len();
        let meeting = |vertex| {
            let shared = n.min(sides.start)..sides.end;
            shared.filter_map(|part| Meeting::new(part, &parts[part], vertex)).collect()
        };
        let meeting = (0..n).map(meeting).collect();
        parts.push((0..n).collect());
        let masks = parts.iter().map(|part| mask(part)).collect();
        let mut pattern = Self { shape, is_cut, parts, masks, sides, meeting, cells: Vec::new() };
        pattern.cells = match is_cut {
            true => (0..n).map(|vertex| pattern.cell_at(vertex)).collect(),
            false => vec![pattern.whole_cell()],
        };
        pattern
    }

    /// The smallest part that has all these vertices.
    fn span(&self, vertices: impl Iterator<Item = usize>) -> usize {
        let wanted = vertices.fold(0, |mask, vertex| mask | 1 << vertex);
        self.masks.iter().position(|mask| mask & wanted == wanted).unwrap_or(self.interior())
    }

    /// Each slot, as the corner at its low end and the axes that it spans.
    fn slots(&self) -> impl Iterator<Item = (usize, Vec<usize>)> + use<> {
        let dimension = self.shape.dimension();
        (0..3usize.pow(dimension as u32)).map(move |slot| {
            let with = |t| (0..dimension).filter(move |&a| slot / 3usize.pow(a as u32) % 3 == t);
            (with(2).map(|a| 1 << a).sum(), with(1).collect())
        })
    }

    /// Tabulates `entry`, which is given the place of each vertex in the carrier's own order.
    fn slot(
        &self,
        carrier: usize,
        entry: impl Fn(&dyn Fn(usize) -> usize) -> (usize, usize),
    ) -> Slot {
        let vertices = &self.parts[carrier];
        let by_turn = std::array::from_fn(|turn| {
            let turn = Turn((turn % (2 * vertices.len())) as u8);
            let index = |vertex| vertices.iter().position(|&v| v == vertex).unwrap_or(0);
            let (place, orientation) = entry(&|vertex| turn.place(index(vertex), vertices.len()));
            (place as u8, orientation as u8)
        });
        Slot { carrier, by_turn }
    }

    fn whole_cell(&self) -> CellPattern {
        let slot = |(low, axes): (usize, Vec<usize>)| {
            let ends = axes.iter().map(|a| low | 1 << a).chain([low]);
            let carrier = self.span(ends.map(|corner| LEXICOGRAPHIC[corner]));
            self.slot(carrier, |place| {
                // The corner of the entity's own frame at a corner of the cell.
                let own = |corner: usize| LEXICOGRAPHIC[place(LEXICOGRAPHIC[corner])];
                let orientation = match axes[..] {
                    _ if carrier == self.interior() => 0,
                    [a, _] if own(low) ^ own(low | 1 << a) == 2 => [4, 6, 5, 7][own(low)],
                    _ => own(low),
                };
                (0, orientation)
            })
        };
        let corners = LEXICOGRAPHIC[..self.shape.vertex_count()].to_vec();
        CellPattern { corners, slots: self.slots().map(slot).collect() }
    }

    /// Every axis of the cut leads away from the old vertex, so no entity is ever met backwards.
    fn cell_at(&self, vertex: usize) -> CellPattern {
        let mut ends: Vec<_> = self.shape.neighbours(vertex).collect();
        let at = |v: usize| Vector::from(self.shape.vertices()[v].map(|x| x as f64));
        let edge = |a: usize| ends.get(a).map_or(Vector::z(), |&end| at(end) - at(vertex));
        if edge(0).cross(&edge(1)).dot(&edge(2)) < 0.0 {
            ends.swap(0, 1);
        }
        let part_at = |corner: usize| {
            let spanned = (0..ends.len()).filter(|a| corner >> a & 1 == 1).map(|a| ends[a]);
            self.span(spanned.chain([vertex]))
        };
        let corners: Vec<_> = (0..1 << ends.len()).map(part_at).collect();
        let slot = |(low, axes): (usize, Vec<usize>)| {
            let inner = corners[low];
            let carrier = corners[axes.iter().fold(low, |corner, a| corner | 1 << a)];
            let n = self.parts[carrier].len();
            self.slot(carrier, |place| {
                let follows = |a, b| (place(a) + 1) % n == place(b);
                match (&self.parts[inner][..], &axes[..]) {
                    (_, &[a, b]) if carrier == self.interior() && ends.len() == 3 => {
                        (inner, 4 * usize::from(corners[low | 1 << a] > corners[low | 1 << b]))
                    }
                    _ if carrier == self.interior() => (inner, 0),
                    (_, []) => (0, 0),
                    (&[v], &[a, _]) => (1 + place(v), 4 * usize::from(!follows(v, ends[a]))),
                    (&[v], _) => (1 + place(v), 0),
                    (edge, _) => (1 + n + place(edge[usize::from(!follows(edge[0], edge[1]))]), 0),
                }
            })
        };
        let slots = self.slots().map(slot).collect();
        CellPattern { corners, slots }
    }
}
