//! Chooses the value that a steady solve measures u from.
//!
//! A good conductor held at 300 K, or a Robin face with a huge `h`, fills the right-hand side with
//! terms that cancel. They would hide the real load from the tolerance, and their round-off would
//! swamp the fluxes. Solving for the difference from that value removes them.

use rayon::prelude::*;

use super::equation::Equation;
use crate::basis::Rule;
use crate::mesh::{Cell, CellPoints, Face};
use crate::problem::Field;

/// A value that u is pulled towards, and how hard.
struct Anchor {
    value: f64,
    stiffness: f64,
}

impl Equation<'_> {
    /// The same equation for the difference from the median of what u is pulled towards, weighted by
    /// stiffness. That makes the right-hand side about as small as it can be.
    pub fn centred(self) -> Self {
        let (mesh, conditions) = (&self.problem.mesh, &self.problem.conditions);
        let targets = conditions
            .iter()
            .flat_map(|on| on.dirichlet.iter().chain(on.robin.iter().map(|robin| &robin.ambient)));
        if targets.into_iter().all(Field::is_zero) {
            return self;
        }
        let mut anchors: Vec<Anchor> =
            mesh.faces().par_iter().filter_map(|&face| self.face_anchor(face)).collect();
        let reactions: Vec<f64> = (0..mesh.cell_count())
            .into_par_iter()
            .filter_map(|root| self.reaction_in(root))
            .collect();
        anchors.push(Anchor { value: 0.0, stiffness: reactions.iter().sum() });
        anchors.sort_by(|a, b| a.value.total_cmp(&b.value));
        let mut left = anchors.iter().map(|anchor| anchor.stiffness).sum::<f64>() / 2.0;
        let median = anchors.iter().find(|anchor| {
            left -= anchor.stiffness;
            left < 0.0
        });
        Self { datum: median.map_or(0.0, |anchor| anchor.value), ..self }
    }

    fn face_anchor(&self, face: Face) -> Option<Anchor> {
        let (label, side) = (face.label as usize, usize::from(face.side));
        let condition = &self.problem.conditions[label];
        let target = condition
            .dirichlet
            .as_ref()
            .or(condition.robin.as_ref().map(|robin| &robin.ambient))?;
        let centre = self.centre(face.cell as usize, Some(side));
        let (area, normal) = centre.surface(side, 0);
        let transfer = match &condition.robin {
            Some(robin) => self.value_at(&robin.h, &centre)?,
            None => {
                let material = self.problem.mesh.cell_label(face.cell as usize);
                let tensor = self.conductivities(material, &centre.positions).ok()?.next()?;
                normal.dot(&(tensor * normal)) * centre.duals(0)[side / 2].norm()
            }
        };
        Some(Anchor { value: self.value_at(target, &centre)?, stiffness: transfer * area })
    }

    fn reaction_in(&self, root: usize) -> Option<f64> {
        let reaction = &self.problem.materials[self.problem.mesh.cell_label(root)].reaction;
        let centre = (!reaction.is_zero()).then(|| self.centre(root, None))?;
        Some(self.value_at(reaction, &centre)? * centre.volumes[0])
    }

    fn centre(&self, root: usize, side: Option<usize>) -> CellPoints<'_> {
        let mut centre = CellPoints::quadrature(&self.problem.mesh, Rule::gauss(1), side);
        let cell = Cell { root: root as u32, level: 0, anchor: [0; 3] };
        centre.measure(cell);
        centre.place(cell);
        centre
    }

    /// A value that is out of range here may be fine wherever the solve looks, so it only goes unheard.
    fn value_at(&self, field: &Field, point: &CellPoints) -> Option<f64> {
        let mut value = [0.0];
        field.evaluate(&point.positions, self.time, &mut value).ok().map(|()| value[0])
    }
}
