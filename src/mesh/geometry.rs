//! The map of each tensor cell: that of its file cell, on the part that it was cut from.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::interpolation::{Weights, combine, corner_function, tensor_nodes};
use super::patch::{COMFORTABLE, MAX_ORDER, Patch};
use super::pattern::CellPattern;
use super::pieces::{Form, Pieces};
use super::shape::LEXICOGRAPHIC;
use super::validity::{CellNodes, REVERSAL, straight_range, tolerance};
use super::{ElementType, FileCell, Mesh, Point, Shape, Vector};
use crate::basis::Table;

/// How much it takes to describe a cell's map, to 1e-10 of its size and the round-off of its
/// coordinates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CellKind {
    /// Affine, with edges at right angles.
    Orthogonal,
    /// A parallelogram or parallelepiped.
    Affine,
    /// Straight edges.
    Multilinear,
    /// Anything else.
    Curved,
}

/// What a curved cell's map adds to the multilinear map of its corners.
#[derive(Clone, Copy, Debug)]
pub struct Curvature<'a> {
    /// The degree in each direction, at most 10.
    pub order: usize,
    /// The values at the tensor product of [`basis::nodes(order)`](crate::basis::nodes), first axis
    /// fastest.
    pub offsets: &'a [Point],
}

#[derive(Clone, Copy)]
pub(super) struct Cell {
    /// The file cell.
    pub parent: u32,
    /// The index of its bend, unless its map follows from the file cell's vertices.
    bend: Option<std::num::NonZeroU32>,
    child: u16,
    kind: CellKind,
    nearly_flat: bool,
}

/// Where a cell lies in the reference cell of its parent.
pub(super) struct Child {
    corners: Vec<Point>,
    /// The parent's vertex functions at the corners.
    pub weights: Vec<Weights>,
    is_split: bool,
}

impl Child {
    fn new(form: &Form, cell: &CellPattern) -> Self {
        let at =
            |&v: &usize| Vector::from(form.whole.vertices()[form.corners[v]].map(|x| x as f64));
        let centre = |&part: &usize| {
            let vertices = &form.pattern.parts[part];
            Point::from(vertices.iter().map(at).sum::<Vector>() / vertices.len() as f64)
        };
        let corners: Vec<_> = cell.corners.iter().map(centre).collect();
        let weights = corners.iter().map(|&corner| Weights::at(form.whole, corner)).collect();
        Self { corners, weights, is_split: form.is_split() }
    }

    #[inline]
    fn straight_corners(&self, vertices: &[Vector; 8]) -> [Vector; 8] {
        let mut corners = [Vector::zeros(); 8];
        for (corner, weights) in corners.iter_mut().zip(&self.weights) {
            *corner = weights.apply(vertices);
        }
        corners
    }
}

/// The map of a cell that straight edges between its parent's vertices do not give.
struct Bend {
    corners: [Point; 8],
    order: usize,
    offsets: Box<[Point]>,
}

/// Finds the [`Bend`] of one child of one type of element.
struct Bender {
    order: usize,
    /// From the displacements of the parent's nodes to those of the corners.
    corners: Table,
    /// From the same to the offsets.
    offsets: Table,
    /// From the parent's vertices to the offsets, for a child of a split parent.
    warp: Option<Table>,
}

impl Bender {
    /// The child's map is a polynomial of the parent's order, unless the parent was split. Twice
    /// that order is then exact on the parent's faces, so neighbours conform and volume is kept.
    fn new(element: ElementType, child: &Child) -> Self {
        let order = (element.order() << usize::from(child.is_split)).min(MAX_ORDER);
        let nodes = tensor_nodes(element.shape().dimension(), order);
        let blend = |node, value: &dyn Fn(usize) -> f64| -> f64 {
            (0..child.corners.len()).map(|c| corner_function(c, node) * value(c)).sum()
        };
        let inside = |&node| std::array::from_fn(|a| blend(node, &|c| child.corners[c][a]));
        let points: Vec<Point> = nodes.iter().map(inside).collect();
        let offsets = |element: ElementType| {
            let (at_points, at_corners) = (element.values(&points), element.values(&child.corners));
            Table::from_fn(points.len(), element.node_count(), |i, j| {
                at_points[(i, j)] - blend(nodes[i], &|c| at_corners[(c, j)])
            })
        };
        Self {
            order,
            corners: element.values(&child.corners),
            offsets: offsets(element),
            warp: child.is_split.then(|| offsets(ElementType::linear(element.shape()))),
        }
    }

    fn bend(&self, child: &Child, vertices: &[Vector; 8], displacements: &[Vector]) -> Bend {
        let mut corners = child.straight_corners(vertices);
        corners.iter_mut().zip(combine(&self.corners, displacements)).for_each(|(c, by)| *c += by);
        let mut offsets: Vec<_> = combine(&self.offsets, displacements).collect();
        if let Some(warp) = &self.warp {
            let edges = vertices.map(|vertex| vertex - vertices[0]);
            offsets.iter_mut().zip(combine(warp, &edges)).for_each(|(offset, by)| *offset += by);
        }
        let offsets = offsets.into_iter().map(Point::from).collect();
        Bend { corners: corners.map(Point::from), order: self.order, offsets }
    }
}

pub(super) struct Geometry {
    /// The file cells' vertices.
    pub points: Vec<Point>,
    pub cells: Vec<Cell>,
    children: Vec<Child>,
    bends: Vec<Bend>,
}

impl Geometry {
    pub fn new(
        pieces: &Pieces,
        parents: &[FileCell],
        nodes: &CellNodes,
        points: Vec<Point>,
        axes: &[Point; 3],
    ) -> Self {
        let (mut children, mut first_children) = (Vec::new(), Vec::new());
        for form in &pieces.forms {
            first_children.push(children.len());
            children.extend(form.pattern.cells.iter().map(|cell| Child::new(form, cell)));
        }
        let mut cells = Vec::with_capacity(pieces.cell_count());
        let (mut bent, mut kinds) = (Vec::new(), BTreeSet::new());
        for (index, piece) in pieces.list.iter().enumerate() {
            let (form, parent) = (pieces.form(index), &parents[piece.cell as usize]);
            for child in (first_children[pieces.form_index(index)]..).take(form.pattern.cells.len())
            {
                let (child, kind) = (child as u16, CellKind::Multilinear);
                let mut cell =
                    Cell { parent: piece.cell, bend: None, child, kind, nearly_flat: false };
                if parent.bent || form.is_split() {
                    kinds.insert((parent.element, child));
                    bent.push(cell);
                    cell.bend = std::num::NonZeroU32::new(bent.len() as u32);
                }
                cells.push(cell);
            }
        }

        let bender = |kind @ (element, child): (ElementType, u16)| {
            (kind, Bender::new(element, &children[usize::from(child)]))
        };
        let benders: BTreeMap<_, _> = kinds.into_par_iter().map(bender).collect();
        let bend = |cell: Cell| {
            let (index, child) = (cell.parent as usize, &children[usize::from(cell.child)]);
            let (element, vertices) = (parents[index].element, parents[index].positions(&points));
            let displacements: Vec<_> = nodes.displacements(index, element, &vertices).collect();
            benders[&(element, cell.child)].bend(child, &vertices, &displacements)
        };
        let bends = bent.into_par_iter().map(bend).collect();
        let mut geometry = Self { points, cells: Vec::new(), children, bends };
        cells.par_iter_mut().for_each(|cell| geometry.classify(cell, parents, axes));
        geometry.cells = cells;
        geometry
    }

    pub fn child(&self, cell: usize) -> &Child {
        &self.children[usize::from(self.cells[cell].child)]
    }

    fn bend(&self, cell: &Cell) -> Option<&Bend> {
        cell.bend.map(|index| &self.bends[index.get() as usize - 1])
    }

    fn corners(&self, cell: &Cell, parents: &[FileCell]) -> [Vector; 8] {
        match self.bend(cell) {
            Some(bend) => bend.corners.map(Vector::from),
            None => {
                let vertices = parents[cell.parent as usize].positions(&self.points);
                self.children[usize::from(cell.child)].straight_corners(&vertices)
            }
        }
    }

    fn curvature(&self, cell: &Cell) -> Option<Curvature<'_>> {
        let bend = self.bend(cell).filter(|_| cell.kind == CellKind::Curved)?;
        Some(Curvature { order: bend.order, offsets: &bend.offsets })
    }

    fn classify(&self, cell: &mut Cell, parents: &[FileCell], axes: &[Point; 3]) {
        let parent = &parents[cell.parent as usize];
        let dimension = parent.element.shape().dimension();
        if parent.is_straight_simplex() {
            return;
        }
        let corners = self.corners(cell, parents);
        let tolerance = tolerance(&corners[..1 << dimension]);
        let is_far = |offset: &Point| offset.iter().any(|x| x.abs() > tolerance);
        cell.kind = match self.bend(cell) {
            Some(bend) if bend.offsets.iter().any(is_far) => CellKind::Curved,
            _ => straight_kind(&corners[..1 << dimension], tolerance),
        };
        let is_split = self.children[usize::from(cell.child)].is_split;
        if cell.kind > CellKind::Affine && (is_split || f64::from(parent.evenness) < COMFORTABLE) {
            let in_gmsh_order = LEXICOGRAPHIC.map(|corner| corners[corner]);
            let quick = match cell.kind {
                CellKind::Curved => None,
                _ => straight_range(Shape::tensor(dimension), &in_gmsh_order, axes),
            };
            let range = quick.unwrap_or_else(|| {
                patch(dimension, &corners, self.curvature(cell)).jacobian_range(axes)
            });
            cell.nearly_flat = range.least < REVERSAL * range.greatest;
        }
    }
}

fn straight_kind(corners: &[Vector], tolerance: f64) -> CellKind {
    let dimension = corners.len().ilog2() as usize;
    let edges = [1, 2, 4].map(|c| corners.get(c).map_or(Vector::zeros(), |end| end - corners[0]));
    let is_twisted = |corner: usize| {
        let sum: Vector = (0..3).filter(|a| corner >> a & 1 == 1).map(|a| edges[a]).sum();
        (corners[corner] - corners[0] - sum).amax() > tolerance
    };
    let is_skew = |a: usize, b: usize| {
        let longer = edges[a].norm_squared().max(edges[b].norm_squared());
        edges[a].dot(&edges[b]).abs() > tolerance * longer.sqrt()
    };
    if [3, 5, 6, 7].into_iter().filter(|&corner| corner < corners.len()).any(is_twisted) {
        CellKind::Multilinear
    } else if (0..dimension).any(|a| (0..a).any(|b| is_skew(a, b))) {
        CellKind::Affine
    } else {
        CellKind::Orthogonal
    }
}

/// A cell's map, relative to its first corner.
fn patch(dimension: usize, corners: &[Vector; 8], curvature: Option<Curvature>) -> Patch {
    let order = curvature.map_or(1, |curvature| curvature.order);
    let point = |(k, node): (usize, Point)| {
        let steps =
            (1..1 << dimension).map(|c| (corners[c] - corners[0]) * corner_function(c, node));
        steps.sum::<Vector>() + curvature.map_or(Vector::zeros(), |c| c.offsets[k].into())
    };
    let points = tensor_nodes(dimension, order).into_iter().enumerate().map(point).collect();
    Patch { shape: Shape::tensor(dimension), order, points }
}

impl Mesh {
    /// The 2^d corners of `cell`, then zeros. Bit `a` of a corner's index is set at the far end of
    /// axis `a`.
    pub fn corners(&self, cell: usize) -> [Point; 8] {
        self.geometry.corners(&self.geometry.cells[cell], &self.file_cells).map(Point::from)
    }

    /// How much it takes to describe `cell`'s map.
    pub fn kind(&self, cell: usize) -> CellKind {
        self.geometry.cells[cell].kind
    }

    /// What `cell` adds to the multilinear map of its corners, if it is [`CellKind::Curved`].
    pub fn curvature(&self, cell: usize) -> Option<Curvature<'_>> {
        self.geometry.curvature(&self.geometry.cells[cell])
    }

    /// Whether `cell`'s Jacobian determinant falls below 1% of its greatest value somewhere.
    pub fn is_nearly_flat(&self, cell: usize) -> bool {
        self.geometry.cells[cell].nearly_flat
    }

    /// Whether `cell` was cut from a straight triangle or tetrahedron. Its first corner is then a
    /// vertex of that.
    pub(crate) fn is_of_straight_simplex(&self, cell: usize) -> bool {
        self.file_cells[self.geometry.cells[cell].parent as usize].is_straight_simplex()
    }

    /// The map of `cell`, relative to its first corner.
    pub(super) fn patch(&self, cell: usize) -> Patch {
        patch(self.dimension, &self.corners(cell).map(Vector::from), self.curvature(cell))
    }

    /// The map of one side of `cell`, relative to the cell's first corner.
    pub(super) fn side_patch(&self, cell: usize, side: usize) -> Patch {
        let Patch { order, points, .. } = self.patch(cell);
        let stride = (order + 1).pow(side as u32 / 2);
        let on_side = |(k, _): &(usize, Vector)| k / stride % (order + 1) == side % 2 * order;
        let points = points.into_iter().enumerate().filter(on_side).map(|(_, p)| p).collect();
        Patch { shape: Shape::tensor(self.dimension - 1), order, points }
    }
}
