//! Finds the coefficients of a [`Step`] by applying it to unit values and gradients.

use std::collections::BTreeMap;
use std::ops::Range;

use nalgebra::{Matrix3, Matrix4, Vector4};

use super::factors::along_mesh;
use super::form::{Coefficient, Form, Terms};
use super::step::{Jet, Site, Step};
use crate::basis::Rule;
use crate::mesh::CellPoints;
use crate::space::{Evaluator, Space};
use crate::{Error, Result};

/// Coefficients that differ by less than this share are the same, computed in two ways.
const ROUND_OFF: f64 = 1e-14;

/// A step as a [`Form`].
pub(super) struct Probed<'a> {
    space: &'a Space,
    step: &'a dyn Step,
    fields: &'a [&'a [f64]],
    surveys: BTreeMap<usize, Survey>,
}

/// What the matrices of one cell label have in common.
#[derive(Clone, Copy)]
struct Survey {
    first: Matrix4<f64>,
    diffusion_varies: bool,
    mass_varies: bool,
    is_general: bool,
}

fn diffusion(matrix: &Matrix4<f64>) -> Matrix3<f64> {
    matrix.fixed_view::<3, 3>(1, 1).into()
}

fn differ(a: Matrix3<f64>, b: Matrix3<f64>) -> bool {
    a != b && (a - b).amax() > ROUND_OFF * a.amax()
}

impl Survey {
    fn of(matrix: &Matrix4<f64>) -> Self {
        let is_coupled = (1..4).any(|k| matrix[(0, k)] != 0.0 || matrix[(k, 0)] != 0.0);
        let is_general = is_coupled || differ(diffusion(matrix), diffusion(matrix).transpose());
        Self { first: *matrix, diffusion_varies: false, mass_varies: false, is_general }
    }

    fn join(&mut self, other: &Self) {
        let (own, mass) = (self.first[(0, 0)], other.first[(0, 0)]);
        self.diffusion_varies |=
            other.diffusion_varies || differ(diffusion(&self.first), diffusion(&other.first));
        self.mass_varies |= other.mass_varies || (own - mass).abs() > ROUND_OFF * own.abs();
        self.is_general |= other.is_general;
    }
}

impl<'a> Probed<'a> {
    /// Surveys `step` at the points of `rule`, and refuses it if it is not linear and finite.
    pub fn new(
        space: &'a Space,
        step: &'a dyn Step,
        fields: &'a [&'a [f64]],
        rule: &Rule,
    ) -> Result<Self> {
        fields.iter().try_for_each(|field| space.check_length("field", field))?;
        let mut probed = Self { space, step, fields, surveys: BTreeMap::new() };
        let of_run = |leaves: Range<usize>| {
            let mut points = CellPoints::quadrature(space.mesh(), rule, None);
            let mut matrices = vec![Matrix4::zeros(); points.len()];
            let mut surveys = BTreeMap::<usize, Survey>::new();
            for leaf in leaves {
                let label = space.forest().label(leaf);
                if step.is_uniform() && surveys.contains_key(&label) {
                    continue;
                }
                points.place(space.forest().cell(leaf));
                if !fields.is_empty() {
                    points.measure(space.forest().cell(leaf));
                }
                probed.evaluate(leaf, label, &points, &mut matrices)?;
                let survey = surveys.entry(label).or_insert_with(|| Survey::of(&matrices[0]));
                matrices.iter().for_each(|matrix| survey.join(&Survey::of(matrix)));
            }
            Ok(surveys)
        };
        for (label, survey) in space.map_runs(of_run)?.into_iter().flatten() {
            probed.surveys.entry(label).or_insert(survey).join(&survey);
        }
        Ok(probed)
    }

    /// The matrix of the step at `site`.
    fn matrix(&self, site: &Site) -> Result<Matrix4<f64>> {
        let apply = |input: Vector4<f64>| {
            let Jet { value, gradient } =
                self.step.apply(site, Jet { value: input[0], gradient: input.remove_row(0) });
            gradient.insert_row(0, value)
        };
        let matrix =
            Matrix4::from_columns(&[0, 1, 2, 3].map(|unit| apply(Vector4::ith(unit, 1.0))));
        let mixed = Vector4::new(-0.7, 1.9, -1.3, -0.4);
        let miss = (apply(mixed) - matrix * mixed).abs();
        let complaint = if !matrix.iter().all(|entry| entry.is_finite()) {
            "is not finite"
        } else if miss <= 1e-9 * matrix.abs().column_sum() {
            return Ok(matrix);
        } else {
            "is not linear in u; move sources to the right-hand side, and linearise about a field"
        };
        Err(Error::input(format!("the operator's step at {:?}", site.position), complaint))
    }
}

impl Form for Probed<'_> {
    fn terms(&self, label: usize) -> Terms {
        let survey =
            self.surveys.get(&label).copied().unwrap_or_else(|| Survey::of(&Matrix4::zeros()));
        let (tensor, mass) = (diffusion(&survey.first), survey.first[(0, 0)]);
        let diffusion = match survey.diffusion_varies {
            false if tensor == Matrix3::zeros() => Coefficient::Absent,
            false if along_mesh(self.space.mesh(), &tensor).cholesky().is_some() => {
                Coefficient::Constant(tensor)
            }
            _ => Coefficient::Varying,
        };
        let mass = match survey.mass_varies {
            false if mass == 0.0 => Coefficient::Absent,
            false => Coefficient::Constant(mass),
            true => Coefficient::Varying,
        };
        Terms { diffusion, mass, is_general: survey.is_general }
    }

    fn evaluate(
        &self,
        leaf: usize,
        label: usize,
        points: &CellPoints,
        matrices: &mut [Matrix4<f64>],
    ) -> Result<()> {
        let count = self.fields.len();
        let mut jets = vec![Jet::default(); points.len() * count];
        if count > 0 {
            let mut at = Evaluator::new(self.space, points.clone());
            for (index, field) in self.fields.iter().enumerate() {
                at.gather(leaf, field);
                at.differentiate();
                for (point, &value) in at.values.iter().enumerate() {
                    jets[point * count + index] = Jet { value, gradient: at.gradient(point) };
                }
            }
        }
        let groups = &self.space.mesh().cell_labels()[label].groups;
        for (point, (matrix, &position)) in matrices.iter_mut().zip(&points.positions).enumerate() {
            *matrix =
                self.matrix(&Site { position, groups, fields: &jets[point * count..][..count] })?;
        }
        Ok(())
    }
}
