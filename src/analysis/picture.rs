//! Resamples a solution on equispaced points, as viewers expect it.

use std::collections::HashMap;

use rayon::prelude::*;

use super::Solution;
use super::equation::Equation;
use crate::Result;
use crate::mesh::{CellPoints, Point, Vec3};
use crate::space::{Evaluator, Space, slot_of_node};

/// Cells of one degree with values at their points, ready to be written.
#[derive(Clone, Debug, Default)]
pub struct Picture {
    /// Of the cells.
    pub dimension: usize,
    /// Each cell has `degree + 1` equispaced points along each axis.
    pub degree: usize,
    /// The positions. Cells of one material share them.
    pub points: Vec<Point>,
    /// The point numbers of each cell in turn, first axis fastest.
    pub cells: Vec<u32>,
    /// Values at the points.
    pub point_fields: Vec<PictureField>,
    /// Values on the cells.
    pub cell_fields: Vec<PictureField>,
}

/// A named value at each point or cell of a [`Picture`].
#[derive(Clone, Debug)]
pub struct PictureField {
    /// What a viewer calls it.
    pub name: String,
    /// The numbers in each value.
    pub components: usize,
    /// Value after value.
    pub values: Vec<f64>,
}

impl PictureField {
    pub(super) fn new(name: &str, components: usize, values: Vec<f64>) -> Self {
        Self { name: name.into(), components, values }
    }
}

/// One cell's view of one of its points.
struct Node {
    position: Point,
    value: f64,
    flux: Vec3,
    /// `None` where the node hangs.
    dof: Option<u32>,
}

impl Solution {
    /// The point fields `u` and `flux`, and the cell fields `region`, `level` and, after adapting,
    /// `estimate`. The flux is the mean over the cells of one material that meet at a point.
    ///
    /// The point fields of an eigenproblem are `mode_1`, `mode_2` and so on. Each rank pictures its own
    /// cells.
    pub fn picture(&self) -> Result<Picture> {
        let equation = Equation { time: self.time, ..Equation::steady(&self.problem) };
        let mut picture = equation.picture(&self.space, &self.values)?;
        let estimates = self.estimates.clone();
        picture.cell_fields.extend(estimates.map(|e| PictureField::new("estimate", 1, e)));
        if !self.modes.is_empty() {
            picture.point_fields.clear();
            let field = |(index, mode): (usize, &Vec<f64>)| {
                PictureField::new(&format!("mode_{}", index + 1), 1, self.at_points(&picture, mode))
            };
            picture.point_fields = self.modes.par_iter().enumerate().map(field).collect();
        }
        Ok(picture)
    }

    /// The function with the unknowns `function` at the points of `picture`.
    fn at_points(&self, picture: &Picture, function: &[f64]) -> Vec<f64> {
        let (mut cell, mut values) = (equispaced(&self.space), vec![0.0; picture.points.len()]);
        for (leaf, points) in picture.cells.chunks(self.space.cell_nodes()).enumerate() {
            cell.gather(leaf, function);
            cell.interpolate();
            points.iter().zip(&cell.values).for_each(|(&point, &u)| values[point as usize] = u);
        }
        values
    }
}

impl Equation<'_> {
    /// The picture of `solution`, with `u`, `flux`, `region` and `level`.
    pub fn picture(&self, space: &Space, solution: &[f64]) -> Result<Picture> {
        const NODES_PER_TASK: usize = 1 << 13;
        const TASKS_PER_WAVE: usize = 64;
        let (forest, mesh) = (space.forest(), space.mesh());
        let leaves: Vec<usize> = (0..forest.cell_count()).collect();
        let task = NODES_PER_TASK / space.cell_nodes();
        let mut canvas = Canvas::new(space);
        for wave in leaves.chunks(task * TASKS_PER_WAVE) {
            let tasks: Vec<_> = wave
                .par_chunks(task)
                .map(|leaves| self.resample(space, solution, leaves))
                .collect();
            for (leaves, nodes) in wave.chunks(task).zip(tasks) {
                for (&leaf, nodes) in leaves.iter().zip(nodes?.chunks(space.cell_nodes())) {
                    canvas.add_cell(forest.label(leaf) as u32, nodes);
                }
            }
        }

        let Canvas { points, cells, values, mut fluxes, visits, .. } = canvas;
        fluxes
            .par_iter_mut()
            .zip(visits)
            .for_each(|(flux, (_, count))| *flux = flux.map(|sum| sum / f64::from(count)));
        let region = |leaf: &usize| {
            let groups = &mesh.cell_labels()[forest.label(*leaf)].groups;
            groups.first().map_or(0.0, |&group| mesh.groups()[group].tag.into())
        };
        let levels = leaves.iter().map(|&leaf| forest.level(leaf) as f64).collect();
        let cell_fields = vec![
            PictureField::new("region", 1, leaves.iter().map(region).collect()),
            PictureField::new("level", 1, levels),
        ];
        Ok(Picture {
            dimension: mesh.dimension(),
            degree: space.degree(),
            points,
            cells,
            point_fields: vec![
                PictureField::new("u", 1, values),
                PictureField::new("flux", 3, fluxes.into_flattened()),
            ],
            cell_fields,
        })
    }

    fn resample(&self, space: &Space, solution: &[f64], leaves: &[usize]) -> Result<Vec<Node>> {
        let (degree, mut cell) = (space.degree(), equispaced(space));
        let mut nodes = Vec::with_capacity(leaves.len() * space.cell_nodes());
        for &leaf in leaves {
            cell.points.measure(space.forest().cell(leaf));
            cell.points.place(space.forest().cell(leaf));
            cell.gather(leaf, solution);
            cell.differentiate_to_the_edge(leaf);
            let tensors = self.conductivities_near(space, leaf, &cell.points)?;
            let borrowed = space.mask(leaf).borrowed_slots();
            nodes.extend(space.cell_dofs(leaf).zip(tensors).enumerate().map(
                |(node, (dof, tensor))| {
                    Node {
                        position: cell.points.positions[node],
                        value: cell.values[node],
                        flux: -(tensor * cell.gradient(node)),
                        dof: (borrowed == 0 || borrowed >> slot_of_node(degree, node) & 1 == 0)
                            .then_some(dof),
                    }
                },
            ));
        }
        Ok(nodes)
    }
}

fn equispaced(space: &Space) -> Evaluator<'_> {
    let even: Vec<f64> = (0..=space.degree()).map(|k| k as f64 / space.degree() as f64).collect();
    Evaluator::new(space, CellPoints::new(space.mesh(), [&even; 3]))
}

/// Merges the cells' nodes into points.
struct Canvas {
    points: Vec<Point>,
    cells: Vec<u32>,
    values: Vec<f64>,
    fluxes: Vec<[f64; 3]>,
    /// The cell label of each point, and how many nodes it has taken.
    visits: Vec<(u32, u32)>,
    /// The first point of each unknown.
    first_points: Vec<u32>,
    /// The next point of the same unknown: in another material, or on the other periodic side.
    next_points: HashMap<u32, u32>,
}

impl Canvas {
    const NO_POINT: u32 = u32::MAX;

    fn new(space: &Space) -> Self {
        let expected = space.dofs() + space.dofs() / 8;
        Self {
            points: Vec::with_capacity(expected),
            cells: Vec::with_capacity(space.forest().cell_count() * space.cell_nodes()),
            values: Vec::with_capacity(expected),
            fluxes: Vec::with_capacity(expected),
            visits: Vec::with_capacity(expected),
            first_points: vec![Self::NO_POINT; space.dofs()],
            next_points: HashMap::new(),
        }
    }

    fn add_cell(&mut self, label: u32, nodes: &[Node]) {
        let gap = |a: &Point, b: &Point| (Vec3::from(*a) - Vec3::from(*b)).amax();
        let (first, last) = (&nodes[0].position, &nodes[nodes.len() - 1].position);
        let round_off = 1e-8 * gap(first, last) + 16.0 * f64::EPSILON * gap(first, &[0.0; 3]);
        for node in nodes {
            let fresh = self.points.len() as u32;
            let mut point = fresh;
            if let Some(dof) = node.dof {
                let first = &mut self.first_points[dof as usize];
                *first = fresh.min(*first);
                point = *first;
            }
            while point != fresh
                && (self.visits[point as usize].0 != label
                    || gap(&self.points[point as usize], &node.position) > round_off)
            {
                point = *self.next_points.entry(point).or_insert(fresh);
            }
            if point == fresh {
                self.points.push(node.position);
                self.values.push(node.value);
                self.fluxes.push([0.0; 3]);
                self.visits.push((label, 0));
            }
            let flux = &mut self.fluxes[point as usize];
            *flux = (Vec3::from(*flux) + node.flux).into();
            self.visits[point as usize].1 += 1;
            self.cells.push(point);
        }
    }
}
