//! The right-hand side: sources, and what flows in through Neumann and Robin faces.

use std::ops::Range;

use super::equation::Equation;
use crate::Result;
use crate::basis::Rule;
use crate::mesh::{CellPoints, Face, faces_in};
use crate::problem::{Field, Source};
use crate::space::{Assembler, Evaluator, Space};

/// The integral of the data times each shape function.
pub(super) struct Load {
    pub vector: Vec<f64>,
    /// For each body, the integral of the data's magnitude.
    pub magnitudes: Vec<f64>,
}

/// The source per volume in the cells of each label.
pub(super) struct Sources<'a> {
    equation: Equation<'a>,
    /// Each label's field, and the factor that makes a density of it.
    fields: Vec<(&'a Field, f64)>,
}

impl<'a> Sources<'a> {
    /// Spreads each power over its region's volume as `rule` measures it, so that the total is exact.
    pub fn new(equation: Equation<'a>, space: &Space, rule: &Rule) -> Result<Self> {
        let (materials, labels) = (&equation.problem.materials, space.mesh().cell_labels());
        let mut volumes = vec![0.0; labels.len()];
        if materials.iter().any(|material| matches!(material.source, Source::Power { .. })) {
            let of_run = |leaves: Range<usize>| {
                let mut points = CellPoints::quadrature(space.mesh(), rule, None);
                let volume = |leaf| {
                    points.weigh(space.forest().cell(leaf));
                    (space.forest().label(leaf), points.volumes.iter().sum::<f64>())
                };
                Ok(leaves.map(volume).collect::<Vec<_>>())
            };
            space
                .map_runs(of_run)?
                .into_iter()
                .flatten()
                .for_each(|(label, volume)| volumes[label] += volume);
            space.comm().add_up(&mut volumes);
        }
        let field = |source: &'a Source| match source {
            Source::Density(density) => (density, 1.0),
            Source::Power { total, group } => {
                // A region inside the group may have a source of its own, and then takes no share.
                let shares = |label: &usize| {
                    materials[*label].source == *source
                        && group.is_none_or(|group| labels[*label].groups.contains(&group))
                };
                (
                    total,
                    1.0 / (0..labels.len()).filter(shares).map(|label| volumes[label]).sum::<f64>(),
                )
            }
        };
        Ok(Self {
            equation,
            fields: materials.iter().map(|material| field(&material.source)).collect(),
        })
    }

    /// Whether cells of `label` have no source.
    pub fn is_zero(&self, label: usize) -> bool {
        self.fields[label].0.is_zero()
    }

    /// Sets `values` to the density at `points` in `leaf`, placing them if the density varies.
    pub fn sample(
        &self,
        space: &Space,
        leaf: usize,
        points: &mut CellPoints,
        values: &mut Vec<f64>,
    ) -> Result<()> {
        let (field, factor) = self.fields[space.forest().label(leaf)];
        if let Some(constant) = field.as_uniform(self.equation.time) {
            values.clear();
            values.resize(points.len(), constant * factor);
        } else {
            points.place(space.forest().cell(leaf));
            self.equation.sample(field, &points.positions, values)?;
            values.iter_mut().for_each(|value| *value *= factor);
        }
        Ok(())
    }
}

impl Equation<'_> {
    /// The load on `space`, integrated by `rule`.
    pub fn load(&self, space: &Space, rule: &Rule) -> Result<Load> {
        let (forest, mesh) = (space.forest(), space.mesh());
        let sources = Sources::new(*self, space, rule)?;
        let faces = forest.faces(|label| self.has_inflow(label));
        let of_run = |leaves: Range<usize>, vector: &mut Assembler| {
            let mut magnitudes: Vec<(usize, f64)> = Vec::new();
            let mut add = |leaf: usize, weighted: &mut Evaluator| {
                let body = mesh.body(forest.cell(leaf).root as usize);
                let magnitude = weighted.values.iter().map(|value| value.abs()).sum();
                match magnitudes.last_mut() {
                    Some((last, sum)) if *last == body => *sum += magnitude,
                    _ => magnitudes.push((body, magnitude)),
                }
                weighted.integrate(leaf).for_each(|(dof, value)| vector.add(dof, value));
            };
            let mut cell = Evaluator::in_cells(space, rule);
            let mut reactions = Vec::new();
            for leaf in leaves.clone() {
                let label = forest.label(leaf);
                let reaction = &self.problem.materials[label].reaction;
                let feels_datum = self.datum != 0.0 && !reaction.is_zero();
                if sources.is_zero(label) && !feels_datum {
                    continue;
                }
                sources.sample(space, leaf, &mut cell.points, &mut cell.values)?;
                if feels_datum {
                    cell.points.place(forest.cell(leaf));
                    self.sample(reaction, &cell.points.positions, &mut reactions)?;
                    cell.values
                        .iter_mut()
                        .zip(&reactions)
                        .for_each(|(value, c)| *value -= c * self.datum);
                }
                cell.points.weigh(forest.cell(leaf));
                cell.values
                    .iter_mut()
                    .zip(&cell.points.volumes)
                    .for_each(|(value, volume)| *value *= volume);
                add(leaf, &mut cell);
            }
            let mut sides = Evaluator::on_sides(space, rule);
            for &face in faces_in(&faces, leaves) {
                let side = &mut sides[usize::from(face.side)];
                side.values.clear();
                side.values.resize(side.points.len(), 0.0);
                self.weighted_inflow(space, face, side)?;
                add(face.cell as usize, side);
            }
            Ok(magnitudes)
        };
        let (vector, of_runs) = space.assemble(of_run)?;
        let mut magnitudes = vec![0.0; mesh.body_count()];
        of_runs.into_iter().flatten().for_each(|(body, magnitude)| magnitudes[body] += magnitude);
        space.comm().add_up(&mut magnitudes);
        Ok(Load { vector, magnitudes })
    }

    /// Whether faces of `label` have a Neumann or Robin condition.
    pub fn has_inflow(&self, label: usize) -> bool {
        let condition = &self.problem.conditions[label];
        condition.neumann.is_some() || condition.robin.is_some()
    }

    /// Replaces `side.values`, which hold u on `face`, by what flows in there per area. The points are
    /// left placed and measured.
    pub fn inflow(&self, space: &Space, face: Face, side: &mut Evaluator) -> Result<()> {
        let condition = &self.problem.conditions[face.label as usize];
        let cell = space.forest().cell(face.cell as usize);
        side.points.measure(cell);
        side.points.place(cell);
        let sampled = |field: Option<&Field>| {
            let mut values = vec![0.0; side.points.len()];
            field
                .map_or(Ok(()), |field| self.sample(field, &side.points.positions, &mut values))
                .map(|()| values)
        };
        let robin = condition.robin.as_ref();
        let given = sampled(condition.neumann.as_ref())?;
        let (h, ambient) =
            (sampled(robin.map(|robin| &robin.h))?, sampled(robin.map(|robin| &robin.ambient))?);
        for (point, value) in side.values.iter_mut().enumerate() {
            *value = given[point] + h[point] * (ambient[point] - self.datum - *value);
        }
        Ok(())
    }

    /// [`Self::inflow`], times the area that each point stands for.
    pub fn weighted_inflow(&self, space: &Space, face: Face, side: &mut Evaluator) -> Result<()> {
        self.inflow(space, face, side)?;
        let share = space.mesh().face_labels()[face.label as usize].share();
        for (point, value) in side.values.iter_mut().enumerate() {
            *value *= share * side.points.surface(face.side.into(), point).0;
        }
        Ok(())
    }
}
