//! Whether each of the file's cells is the right way out, mirrored, flat or tangled.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::collapsed::has_repeats;
use super::interpolation::{Weights, combine};
use super::patch::{Patch, Range, determinant};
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

/// Bounds of a straight cell's Jacobian, where its edges alone show that it is not nearly flat.
pub(super) fn straight_range(shape: Shape, at: &[Vector; 8], axes: &[Point; 3]) -> Option<Range> {
    let dimension = shape.dimension();
    // Each tangent is a mean of parallel edges, so the determinant is a mean of theirs.
    let range = match shape {
        Shape::Pyramid => return None,
        Shape::Hexahedron => hexahedron_bounds(at),
        Shape::Quadrilateral => {
            let (us, vs) = ([at[1] - at[0], at[2] - at[3]], [at[3] - at[0], at[2] - at[1]]);
            let corner = |k: usize| determinant(2, [us[k / 2], vs[k % 2], Vector::zeros()], axes);
            Range::of((0..4).map(corner))
        }
        Shape::Prism => {
            let sides = |k: usize| [at[k] - at[0], at[k + 3] - at[3]];
            let (us, vs, ws) = (sides(1), sides(2), [0, 1, 2].map(|k| at[k + 3] - at[k]));
            Range::of((0..12).map(|k| us[k % 2].cross(&vs[k / 2 % 2]).dot(&ws[k / 4])))
        }
        _ => {
            Range::of([determinant(dimension, [at[1] - at[0], at[2] - at[0], at[3] - at[0]], axes)])
        }
    };
    let is_exact = dimension < 3 || shape.is_simplex();
    (is_exact || range.evenness() > REVERSAL).then_some(range)
}

/// The range of the 27 Bernstein coefficients of a trilinear map's determinant.
fn hexahedron_bounds(at: &[Vector; 8]) -> Range {
    // The edges along x by z and y, along y by z and x, and along z by y and x.
    let us = [[at[1] - at[0], at[2] - at[3]], [at[5] - at[4], at[6] - at[7]]];
    let vs = [[at[3] - at[0], at[2] - at[1]], [at[7] - at[4], at[6] - at[5]]];
    let ws = [[at[4] - at[0], at[5] - at[1]], [at[7] - at[3], at[6] - at[2]]];
    let mut net = [[[0.0; 3]; 3]; 3];
    for y in 0..2 {
        for x in 0..2 {
            let normal = |a: usize, b: usize| us[a][y].cross(&vs[b][x]);
            let normals = [normal(0, 0), (normal(0, 1) + normal(1, 0)) / 2.0, normal(1, 1)];
            for z in 0..3 {
                for (j, i) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                    let share = if i == x { 1.0 } else { 0.5 } * if j == y { 1.0 } else { 0.5 };
                    net[z][y + j][x + i] += share * normals[z].dot(&ws[j][i]);
                }
            }
        }
    }
    Range::of(net.as_flattened().as_flattened().iter().copied())
}

#[cfg(test)]
mod tests {
    use super::super::shape::LEXICOGRAPHIC;
    use super::*;

    #[test]
    fn a_hexahedrons_edges_give_the_bounds_of_its_patch() {
        let cube = ElementType::linear(Shape::Hexahedron).reference_nodes();
        let nudge = |k: usize| Vector::from_fn(|a, _| 0.15 * ((7 * k * k + 3 * a) as f64).sin());
        let at = std::array::from_fn(|k| Vector::from(cube[k]) + nudge(k));
        let points = LEXICOGRAPHIC.map(|k| at[k]).to_vec();
        let patch = Patch { shape: Shape::Hexahedron, order: 1, points };
        let (quick, general) = (hexahedron_bounds(&at), patch.jacobian_range(&[[0.0; 3]; 3]));
        assert!((quick.least - general.least).abs() < 1e-13 && quick.evenness() < 0.9);
        assert!((quick.greatest - general.greatest).abs() < 1e-13);
    }
}
