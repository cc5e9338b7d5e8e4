//! Areas, means and fluxes of the groups of faces.

use std::collections::BTreeMap;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::BoundaryReport;
use super::equation::Equation;
use super::regions::Integrator;
use crate::Result;
use crate::basis::Rule;
use crate::mesh::faces_in;
use crate::problem::ALL;
use crate::space::{Evaluator, Space};

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Totals {
    area: f64,
    integral: f64,
    flux: f64,
}

impl Totals {
    fn add(&mut self, other: &Self) {
        self.area += other.area;
        self.integral += other.integral;
        self.flux += other.flux;
    }
}

impl Equation<'_> {
    /// The report of each group. `rule` is the one that was solved with, so that the fluxes balance the
    /// sources, and `supplies` are the residuals of the fixed unknowns.
    pub fn report_boundaries(
        &self,
        space: &Space,
        rule: &Rule,
        solution: &[f64],
        supplies: &[f64],
    ) -> Result<BTreeMap<String, BoundaryReport>> {
        let (mesh, faces) = (space.mesh(), space.forest().faces(|_| true));
        let of_run = |leaves: Range<usize>| {
            let (mut integrator, mut sides) =
                (Integrator::new(space, 0), Evaluator::on_sides(space, rule));
            let mut by_label = BTreeMap::<usize, Totals>::new();
            for &face in faces_in(&faces, leaves) {
                let (leaf, side, label) =
                    (face.cell as usize, usize::from(face.side), face.label as usize);
                let (totals, share) =
                    (by_label.entry(label).or_default(), mesh.face_labels()[label].share());
                let accurate = integrator.visit(leaf, Some(side), solution);
                accurate.interpolate();
                for (point, value) in accurate.values.iter().enumerate() {
                    let area = share * accurate.points.surface(side, point).0;
                    totals.add(&Totals { area, integral: area * value, flux: 0.0 });
                }
                if self.has_inflow(label) {
                    sides[side].nodal.clone_from(&accurate.nodal);
                    sides[side].interpolate();
                    self.weighted_inflow(space, face, &mut sides[side])?;
                    totals.flux += sides[side].values.iter().sum::<f64>();
                }
            }
            Ok(by_label)
        };
        let fluxes = self.fixed_fluxes(space, solution, supplies)?.into_iter();
        let mut by_label: Vec<Totals> =
            fluxes.map(|flux| Totals { flux, ..Default::default() }).collect();
        space
            .map_runs(of_run)?
            .iter()
            .flatten()
            .for_each(|(&label, totals)| by_label[label].add(totals));
        space.comm().add_up::<f64>(bytemuck::cast_slice_mut(&mut by_label));

        let mut by_name = BTreeMap::from([(ALL.to_owned(), Totals::default())]);
        for (label, totals) in mesh.face_labels().iter().zip(&by_label) {
            let names = label.groups.iter().map(|&group| mesh.groups()[group].key());
            for name in names.chain(label.outer.then(|| ALL.to_owned())) {
                by_name.entry(name).or_default().add(totals);
            }
        }
        let report = |Totals { area, integral, flux }| BoundaryReport {
            area,
            mean: (area > 0.0).then(|| self.datum + integral / area),
            flux,
        };
        Ok(by_name.into_iter().map(|(name, totals)| (name, report(totals))).collect())
    }

    /// Shares this rank's `supplies` among the face labels.
    ///
    /// Where labels meet at an unknown, each face takes its own integral of the flux times that shape
    /// function, and what remains of the supply goes by area.
    fn fixed_fluxes(&self, space: &Space, solution: &[f64], supplies: &[f64]) -> Result<Vec<f64>> {
        // Any other claim is one more than its label.
        const UNCLAIMED: u32 = 0;
        const CONTESTED: u32 = u32::MAX;
        let (forest, first) = (space.forest(), space.fixed().start);
        let faces = forest.faces(|label| self.is_fixed(label));
        let mut fluxes = vec![0.0; space.mesh().face_labels().len()];
        let labels = space.mesh().faces().iter().map(|face| face.label as usize);
        let labels = labels.filter(|&label| self.is_fixed(label));
        if labels.clone().min() == labels.clone().max() {
            labels.take(1).for_each(|label| fluxes[label] = supplies.iter().sum());
            return Ok(fluxes);
        }
        let (mut claimants, mut dofs) = (Vec::new(), Vec::new());
        for face in &faces {
            space.side_dofs(face.cell as usize, face.side.into(), &mut dofs);
            claimants.extend(dofs.iter().map(|&dof| (dof, [face.label.into()])));
        }
        space.send_to_owners(&mut claimants);
        // Only the pages that are written to take memory.
        let mut claims = vec![UNCLAIMED; space.dofs()];
        for (dof, [label]) in claimants {
            let (claim, own) = (&mut claims[dof as usize], label as u32 + 1);
            *claim = if [UNCLAIMED, own].contains(claim) { own } else { CONTESTED };
        }
        space.update_ghosts(&mut claims);
        for (&claim, supply) in claims[first..].iter().zip(supplies) {
            if ![UNCLAIMED, CONTESTED].contains(&claim) {
                fluxes[claim as usize - 1] += supply;
            }
        }

        let is_contested = |dof: &u32| claims[*dof as usize] == CONTESTED;
        let mut integrator = Integrator::new(space, 0);
        let mut shares = Vec::new();
        for face in &faces {
            let (leaf, side) = (face.cell as usize, usize::from(face.side));
            space.side_dofs(leaf, side, &mut dofs);
            if !dofs.iter().any(is_contested) {
                continue;
            }
            let at = integrator.visit(leaf, Some(side), solution);
            at.differentiate();
            at.points.place(forest.cell(leaf));
            at.values.clear();
            let mut face_area = f64::MIN_POSITIVE;
            for (point, tensor) in self.conductivities_near(space, leaf, &at.points)?.enumerate() {
                let (area, normal) = at.points.surface(side, point);
                at.values.push(area * normal.dot(&(tensor * at.gradient(point))));
                face_area += area * space.mesh().face_labels()[face.label as usize].share();
            }
            let own: Vec<(u32, f64)> = at.integrate(leaf).collect();
            for (dof, flux) in
                space.side_nodes(side).map(|node| own[node]).filter(|(dof, _)| is_contested(dof))
            {
                shares.push((dof, [face.label.into(), flux, face_area]));
            }
        }
        space.send_to_owners(&mut shares);
        shares.sort_by_key(|share| share.0);
        for shares in shares.chunk_by(|a, b| a.0 == b.0) {
            let [taken, total_area] =
                [1, 2].map(|k| shares.iter().map(|share| share.1[k]).sum::<f64>());
            let rest = supplies[shares[0].0 as usize - first] - taken;
            for &(_, [label, flux, area]) in shares {
                fluxes[label as usize] += flux + rest * (area / total_area);
            }
        }
        Ok(fluxes)
    }
}
