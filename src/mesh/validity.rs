//! Whether each of the file's cells is the right way out, mirrored, flat or tangled.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::collapsed::has_repeats;
use super::interpolation::{Weights, combine};
use super::patch::{COMFORTABLE, Patch, Range, determinant};
use super::{ElementType, FileCell, Point, Refusal, Shape, Vector, place};
use crate::basis::Table;

/// A Jacobian may reverse by this share of its greatest value. One that falls below the same share
/// is nearly flat.
pub(super) const REVERSAL: f64 = 0.01;

/// How far points of a cell may lie from a simpler shape and still be taken to have it.
pub(super) fn tolerance(vertices: &[Vector]) -> f64 {
    let squares = Range::of(vertices[1..].iter().map(|v| (v - vertices[0]).norm_squared()));
    let (shortest, longest) = (squares.least.sqrt(), squares.greatest.sqrt());
    (1e-10 * longest).min(1e-6 * shortest) + 8.0 * f64::EPSILON * (vertices[0].amax() + longest)
}

/// The nodes of the file's cells.
pub(super) struct CellNodes<'a> {
    /// Those of each cell, as indices of `points`.
    pub lists: Vec<&'a [u32]>,
    pub points: &'a [Point],
    /// For each type of element, where its nodes are when it is straight.
    straight: BTreeMap<ElementType, Vec<Weights>>,
}

impl<'a> CellNodes<'a> {
    pub fn new(
        lists: Vec<&'a [u32]>,
        points: &'a [Point],
        elements: impl Iterator<Item = ElementType>,
    ) -> Self {
        let mut straight = BTreeMap::new();
        for element in elements {
            straight.entry(element).or_insert_with(|| {
                let nodes = element.reference_nodes().into_iter();
                nodes.map(|node| Weights::at(element.shape(), node)).collect()
            });
        }
        Self { lists, points, straight }
    }

    /// How far each node of `cell` lies from its place in the straight cell with these `vertices`.
    pub fn displacements(
        &self,
        cell: usize,
        element: ElementType,
        vertices: &[Vector; 8],
    ) -> impl Iterator<Item = Vector> {
        let nodes = self.lists[cell].iter().zip(&self.straight[&element]);
        nodes.map(|(&node, at)| Vector::from(self.points[node as usize]) - at.apply(vertices))
    }
}

/// Finds which cells are bent or mirrored and how even their Jacobians are, and refuses bad ones.
pub(super) fn check(
    cells: &mut [FileCell],
    nodes: &CellNodes,
    vertices: &[Point],
    axes: &[Point; 3],
) -> Result<(), Refusal> {
    let tables: BTreeMap<ElementType, Table> =
        nodes.straight.keys().map(|&element| (element, Patch::table(element))).collect();
    let examine = |(index, cell): (usize, &mut FileCell)| {
        let (element, shape) = (cell.element, cell.element.shape());
        let positions = cell.positions(vertices);
        if element.order() > 1 {
            let tolerance = tolerance(&positions[..shape.vertex_count()]);
            let mut displacements = nodes.displacements(index, element, &positions);
            cell.bent = displacements.any(|step| step.amax() > tolerance);
        }
        let quick = if cell.bent { None } else { straight_range(shape, &positions, axes) };
        let range = quick.unwrap_or_else(|| {
            let relative = |&node: &u32| Vector::from(nodes.points[node as usize]) - positions[0];
            let given: Vec<_> = nodes.lists[index].iter().map(relative).collect();
            let points = combine(&tables[&element], &given).collect();
            Patch { shape, order: element.order(), points }.jacobian_range(axes)
        });
        cell.mirrored = range.is_mirrored();
        cell.evenness = range.evenness() as f32;
        fault(cell, &positions, range).map(|fault| (cell.number, index, fault))
    };
    let faults: Vec<_> = cells.par_iter_mut().enumerate().filter_map(examine).collect();
    let Some(&(number, index, fault)) = faults.iter().min() else { return Ok(()) };
    let cell = &cells[index];
    let cause = match fault {
        Fault::RepeatedNode => "has the same node at two of its corners; save it as the simpler \
            shape that it is, or mesh again"
            .into(),
        Fault::Flat => "is flat: it has no size. In Gmsh, remove slivers from the geometry, and \
            mesh with Mesh.Optimize = 1"
            .into(),
        Fault::Tangled => format!(
            "is tangled: its Jacobian reverses by {:.0}% of its largest value. In Gmsh, {}",
            -100.0 * cell.evenness,
            if cell.bent {
                "set Mesh.HighOrderOptimize = 2, or use smaller cells where the boundary curves"
            } else {
                "use smaller cells there, raise Mesh.Smoothing, or leave the cells unrecombined"
            }
        ),
    };
    let others = match faults.len() - 1 {
        0 => String::new(),
        count => format!(" ({count} more cells are invalid)"),
    };
    let (element, centre) = (cell.element, place(cell.centre(vertices)));
    Err(format!("element {number} ({element}) at {centre} {cause}{others}"))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    RepeatedNode,
    Flat,
    Tangled,
}

fn fault(cell: &FileCell, positions: &[Vector; 8], range: Range) -> Option<Fault> {
    let (shape, vertices) = (cell.element.shape(), cell.vertices());
    // Hadamard's bound, from the first vertex's edges, sets the level of round-off.
    let edge = |to: usize| (positions[to] - positions[0]).amax();
    let noise = 4.0 * f64::EPSILON * shape.neighbours(0).map(edge).product::<f64>();
    if has_repeats(vertices) {
        Some(Fault::RepeatedNode)
    } else if !range.magnitude().is_normal() || range.magnitude() <= noise {
        Some(Fault::Flat)
    } else {
        (range.evenness() < -REVERSAL).then_some(Fault::Tangled)
    }
}

/// The range of a straight cell's Jacobian, where its edges alone settle it.
pub(super) fn straight_range(shape: Shape, at: &[Vector; 8], axes: &[Point; 3]) -> Option<Range> {
    let dimension = shape.dimension();
    if shape.is_simplex() {
        let edges = [1, 2, 3].map(|k| at[k] - at[0]);
        return Some(Range::of([determinant(dimension, edges, axes)]));
    }
    // Each tangent is a mean of parallel edges, so the determinant is a mean of theirs.
    let edges = |ends: [(usize, usize); 4]| {
        let edge = |k: usize| at[ends[k].1] - at[ends[k].0];
        [edge(0), edge(1), edge(2), edge(3)]
    };
    let us = edges([(0, 1), (3, 2), (4, 5), (7, 6)]);
    let vs = edges([(0, 3), (1, 2), (4, 7), (5, 6)]);
    match shape {
        Shape::Quadrilateral => Some(Range::of(
            (0..4).map(|k| determinant(dimension, [us[k / 2], vs[k % 2], Vector::zeros()], axes)),
        )),
        Shape::Hexahedron => {
            let ws = edges([(0, 4), (1, 5), (2, 6), (3, 7)]);
            let mut ranges = [Range::EMPTY; 4];
            for normal in (0..16).map(|k| us[k / 4].cross(&vs[k % 4])) {
                (0..4).for_each(|k| ranges[k] = ranges[k].with(normal.dot(&ws[k])));
            }
            let range = Range::of(ranges.iter().flat_map(|range| [range.least, range.greatest]));
            (range.evenness() > COMFORTABLE).then_some(range)
        }
        Shape::Prism => {
            let sides = |k: usize| [at[k] - at[0], at[k + 3] - at[3]];
            let (us, vs, ws) = (sides(1), sides(2), [0, 1, 2].map(|k| at[k + 3] - at[k]));
            let range = Range::of((0..12).map(|k| us[k % 2].cross(&vs[k / 2 % 2]).dot(&ws[k / 4])));
            (range.evenness() > COMFORTABLE).then_some(range)
        }
        _ => None,
    }
}
