//! From a quantity on ever finer levels to its limit, and a bar that should hold the truth.

use serde::Serialize;

use super::QuantityKind;

/// Changes that shrink by less than this factor from level to level show no convergence.
const LEAST_GAIN: f64 = 1.2;

/// A bounded quantity that wanders by less than this share of its kind's size still gets a bar.
const WANDERING: f64 = 0.02;

/// Where a quantity tends to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Limit {
    /// The extrapolated value.
    pub value: f64,
    /// How far from that the true value may be.
    pub error: f64,
    /// The observed order, if the last two changes have one sign and are more than noise.
    pub order: Option<f64>,
}

/// What is known of a quantity besides its values.
#[derive(Clone, Copy)]
pub(super) struct Prior {
    pub kind: QuantityKind,
    /// The highest order that its error can be trusted to have.
    pub order: f64,
    /// The size of the quantities of its kind.
    pub size: f64,
    /// What the solver and round-off may change it by.
    pub noise: f64,
}

/// The limit of three values, each from half the cell size of the one before, if they have one.
pub(super) fn limit([coarse, middle, fine]: [f64; 3], prior: Prior) -> Option<Limit> {
    let (first, second) = (middle - coarse, fine - middle);
    let (gain, largest) = (first / second, first.abs().max(second.abs()));
    let unextrapolated =
        |error: f64| Limit { value: fine, error: error + prior.noise, order: None };
    // A last change that is smaller than the order allows is luck, and says nothing of the error.
    let change = second.abs().max(first.abs() / prior.order.exp2());
    if second.abs() <= prior.noise {
        return Some(unextrapolated(2.0 * change));
    }
    if gain.abs() < LEAST_GAIN {
        let is_bounded = !matches!(prior.kind, QuantityKind::Flux | QuantityKind::Energy);
        let wanders = is_bounded && largest < WANDERING * prior.size;
        return wanders.then(|| unextrapolated(8.0 * largest));
    }
    if gain < 0.0 {
        return Some(unextrapolated(2.0 * change));
    }
    // A singularity may yet slow a fast convergence down, so no bar is less than the last change.
    let rest = (gain - 1.0).recip();
    let error = change * f64::max(2.0 * rest, 1.0) + prior.noise;
    Some(Limit { value: fine + second * rest, error, order: Some(gain.log2()) })
}
