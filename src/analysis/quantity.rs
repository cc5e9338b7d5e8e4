//! The numbers of a report as one list, for tables and plots.

use serde::Serialize;

use super::Report;

/// One number of a [`Report`].
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Quantity {
    /// Its place in the JSON report, such as `probes.0` or `boundaries.hot.flux`.
    pub key: String,
    /// What it measures.
    pub kind: QuantityKind,
    /// Its value, or NaN where there is none.
    pub value: f64,
}

/// What a [`Quantity`] measures. Those of one kind have the same unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum QuantityKind {
    /// u at a point, or a mean of it.
    Value,
    /// An amount per time.
    Flux,
    /// The integral of u.
    Integral,
    /// The integral of conductivity grad u . grad u.
    Energy,
    /// An eigenvalue.
    Eigenvalue,
}

impl Report {
    /// The probes, means, fluxes, integral and energy; or of an eigenproblem, the eigenvalues.
    pub fn quantities(&self) -> Vec<Quantity> {
        use QuantityKind::*;
        let mut all = Vec::new();
        let mut add = |key: String, kind, value| all.push(Quantity { key, kind, value });
        if !self.eigenvalues.is_empty() {
            for (index, &value) in self.eigenvalues.iter().enumerate() {
                add(format!("eigenvalues.{index}"), Eigenvalue, value);
            }
            return all;
        }
        for (index, &value) in self.probes.iter().enumerate() {
            add(format!("probes.{index}"), Value, value);
        }
        for (name, region) in &self.regions {
            add(format!("regions.{name}.mean"), Value, region.mean);
        }
        for (name, boundary) in &self.boundaries {
            if let Some(mean) = boundary.mean {
                add(format!("boundaries.{name}.mean"), Value, mean);
                add(format!("boundaries.{name}.flux"), Flux, boundary.flux);
            }
        }
        if let Some(transient) = self.transient {
            add("storage".into(), Flux, transient.storage);
        }
        add("integral".into(), Integral, self.integral);
        add("energy".into(), Energy, self.energy);
        all
    }
}
