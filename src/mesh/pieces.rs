//! Bodies, and the pieces that their cells are turned or split into.

use std::cell::LazyCell;
use std::collections::HashMap;

use super::pattern::Pattern;
use super::{FileCell, Point, Shape, Vector};

/// Disjoint sets of vertices, each known by its lowest.
pub(super) struct Sets(Vec<u32>);

impl Sets {
    /// The sets that `pairs` make of `count` vertices.
    pub fn new(count: usize, pairs: &[(u32, u32)]) -> Self {
        let mut sets = Self((0..count as u32).collect());
        for &(a, b) in pairs {
            let root = sets.find(a);
            sets.join(root, b);
        }
        sets
    }

    fn find(&mut self, mut vertex: u32) -> u32 {
        while self.0[vertex as usize] != vertex {
            self.0[vertex as usize] = self.0[self.0[vertex as usize] as usize];
            vertex = self.0[vertex as usize];
        }
        vertex
    }

    /// Joins the set of `vertex` to the one known by `root`, and returns the lowest of both.
    #[inline]
    fn join(&mut self, root: u32, vertex: u32) -> u32 {
        if self.0[vertex as usize] == root {
            return root;
        }
        let other = self.find(vertex);
        self.0[root.max(other) as usize] = root.min(other);
        root.min(other)
    }
}

/// Numbers the bodies in the order of their first cells, and returns their count.
pub(super) fn find_bodies(cells: &mut [FileCell], mut sets: Sets) -> usize {
    for cell in cells.iter() {
        let (root, others) = (sets.find(cell.vertices[0]), &cell.vertices()[1..]);
        others.iter().fold(root, |root, &vertex| sets.join(root, vertex));
    }
    let (mut bodies, mut count) = (vec![None; sets.0.len()], 0);
    for cell in cells {
        cell.body = *bodies[sets.find(cell.vertices[0]) as usize].get_or_insert_with(|| {
            count += 1;
            count - 1
        });
    }
    count as usize
}

/// A positively oriented part of a file cell, spanned by some of its vertices.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    /// Any beyond its shape's count are `u32::MAX`.
    pub vertices: [u32; 8],
    pub cell: u32,
    form: u32,
}

impl Piece {
    /// A bit for each of its vertices that passes `test`.
    #[inline]
    pub fn mask(&self, test: impl Fn(u32) -> bool) -> u8 {
        (0..8).map(|k| u8::from(test(self.vertices[k])) << k).sum()
    }

    /// The vertices at `corners`, of which there are at most four.
    #[inline]
    pub fn at(&self, corners: &[usize]) -> Ring {
        let vertices = std::array::from_fn(|k| corners.get(k).map_or(0, |&c| self.vertices[c]));
        Ring { vertices, count: corners.len() }
    }
}

/// The vertices of a point, edge or face, in order around it.
#[derive(Clone, Copy)]
pub(super) struct Ring {
    vertices: [u32; 4],
    count: usize,
}

impl std::ops::Deref for Ring {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.vertices[..self.count]
    }
}

/// The way in which a piece lies in its file cell, and is cut.
pub(super) struct Form {
    /// The shape of the file cell.
    pub whole: Shape,
    /// The file cell's vertex at each of the piece's.
    pub corners: Vec<usize>,
    pub pattern: &'static Pattern,
}

impl Form {
    pub fn is_split(&self) -> bool {
        self.whole != self.pattern.shape
    }
}

pub(super) struct Pieces {
    pub list: Vec<Piece>,
    pub forms: Vec<Form>,
    /// The first cell of each piece, and then the number of cells.
    pub first_cells: Vec<usize>,
}

impl Pieces {
    /// `images` joins each vertex to its periodic images.
    pub fn new(cells: &[FileCell], body_count: usize, points: &[Point], images: Sets) -> Self {
        let (mut cut, mut split) = (vec![false; body_count], vec![false; body_count]);
        for cell in cells {
            cut[cell.body as usize] |= !cell.element.shape().is_tensor();
            split[cell.body as usize] |= cell.element.shape() == Shape::Pyramid;
        }
        let list = Vec::with_capacity(cells.len());
        let mut pieces = Self { list, forms: Vec::new(), first_cells: vec![0] };
        let mut whole_forms = [[[None; 2]; 2]; Shape::ALL.len()];
        let mut split_forms = HashMap::new();
        let ranks = LazyCell::new(|| ranks(points, images));
        for (index, cell) in cells.iter().enumerate() {
            let (shape, body) = (cell.element.shape(), cell.body as usize);
            if split[body] && !shape.is_simplex() {
                let ranks: Vec<_> = cell.vertices().iter().map(|&v| ranks[v as usize]).collect();
                for mut corners in tetrahedra(shape, &ranks) {
                    if cell.mirrored {
                        corners.swap(1, 2);
                    }
                    let form = split_forms.entry((shape, corners)).or_insert_with(|| {
                        pieces.add_form(shape, &corners, Pattern::get(Shape::Tetrahedron, true))
                    });
                    pieces.add(index, cell, *form);
                }
            } else {
                let by_shape = &mut whole_forms[shape as usize];
                let form = &mut by_shape[usize::from(cell.mirrored)][usize::from(cut[body])];
                let form = *form.get_or_insert_with(|| {
                    let in_order: Vec<_> = (0..shape.vertex_count()).collect();
                    let corners = if cell.mirrored { shape.mirror() } else { &in_order };
                    pieces.add_form(shape, corners, Pattern::get(shape, cut[body]))
                });
                pieces.add(index, cell, form);
            }
        }
        pieces
    }

    /// The index of a piece's form.
    pub fn form_index(&self, piece: usize) -> usize {
        self.list[piece].form as usize
    }

    pub fn form(&self, piece: usize) -> &Form {
        &self.forms[self.form_index(piece)]
    }

    #[inline]
    pub fn pattern(&self, piece: usize) -> &'static Pattern {
        self.form(piece).pattern
    }

    /// The vertices of a part other than a solid's interior.
    #[inline]
    pub fn ring(&self, piece: usize, part: usize) -> Ring {
        self.list[piece].at(&self.pattern(piece).parts[part])
    }

    pub fn cell_count(&self) -> usize {
        self.first_cells[self.list.len()]
    }

    fn add_form(&mut self, whole: Shape, corners: &[usize], pattern: &'static Pattern) -> u32 {
        self.forms.push(Form { whole, corners: corners.to_vec(), pattern });
        self.forms.len() as u32 - 1
    }

    fn add(&mut self, index: usize, cell: &FileCell, form: u32) {
        let Form { corners, pattern, .. } = &self.forms[form as usize];
        let vertices =
            std::array::from_fn(|k| corners.get(k).map_or(u32::MAX, |&c| cell.vertices[c]));
        self.first_cells.push(self.cell_count() + pattern.cells.len());
        self.list.push(Piece { vertices, cell: index as u32, form });
    }
}

/// Ranks the vertices by height in a slanted direction, so that the file's numbering has no say in
/// how cells are split. Periodic images rank together, so that joined faces get the same diagonal.
fn ranks(points: &[Point], mut images: Sets) -> Vec<usize> {
    let slant = Vector::new(1.0, std::f64::consts::E, std::f64::consts::PI);
    let height = |&vertex: &usize| slant.dot(&Vector::from(points[vertex]));
    let mut order: Vec<_> = (0..points.len()).collect();
    order.sort_by(|a, b| height(a).total_cmp(&height(b)));
    let (mut lowest_images, mut ranks) = (vec![None; points.len()], vec![0; points.len()]);
    for (place, vertex) in order.into_iter().enumerate() {
        let lowest = *lowest_images[images.find(vertex as u32) as usize].get_or_insert(place);
        ranks[vertex] = lowest * points.len() + place;
    }
    ranks
}

/// Joins a solid's first vertex by rank to the faces that lack it. Each quadrilateral is thereby
/// halved through its own first vertex, on which its two cells agree.
fn tetrahedra(shape: Shape, ranks: &[usize]) -> Vec<[usize; 4]> {
    let apex = (0..ranks.len()).min_by_key(|&k| ranks[k]).unwrap_or(0);
    let mut tetrahedra = Vec::new();
    for face in shape.faces().iter().filter(|face| !face.contains(&apex)) {
        let first = (0..face.len()).min_by_key(|&k| ranks[face[k]]).unwrap_or(0);
        let at = |k: usize| face[(first + k) % face.len()];
        tetrahedra.extend((1..face.len() - 1).map(|k| [apex, at(0), at(k), at(k + 1)]));
    }
    tetrahedra
}
