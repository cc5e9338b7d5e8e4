//! Formulas that know where they were written and which values they may take.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::formula::Formula;
use crate::mesh::Point;
use crate::{Error, Result};

/// The values that a field may take. None may be infinite or NaN.
#[derive(Clone, Copy, Debug)]
pub(super) enum Range {
    Finite,
    NonNegative,
    Positive,
}

impl Range {
    fn holds(self, value: f64) -> bool {
        let least = match self {
            Self::Finite => f64::MIN,
            Self::NonNegative => 0.0,
            Self::Positive => f64::MIN_POSITIVE,
        };
        (value >= least) & (value <= f64::MAX)
    }

    fn complaint(self, value: f64) -> String {
        let wanted = match self {
            Self::NonNegative if value.is_finite() => "zero or positive",
            Self::Positive if value.is_finite() => "positive",
            _ => "a finite number",
        };
        let found = match value.is_finite() {
            true => shown(value).to_string(),
            false => value.to_string(),
        };
        format!("must be {wanted}, but is {found}")
    }
}

/// A coefficient or boundary value: a formula that refuses to give a value outside its range.
///
/// Fields are equal when their formulas are, wherever they were written.
#[derive(Clone, Debug)]
pub struct Field {
    formula: Formula,
    range: Range,
    place: Arc<str>,
    /// The formula as the user spelt it.
    text: Arc<str>,
    derivatives: Arc<OnceLock<[Formula; 3]>>,
}

impl Field {
    /// Checks a constant at once. Other formulas are checked wherever they are evaluated.
    pub(super) fn new(formula: Formula, range: Range, place: &str, text: &str) -> Result<Self> {
        match formula.as_constant() {
            Some(value) if !range.holds(value) => Err(Error::input(place, range.complaint(value))),
            _ => Ok(Self::unchecked(formula, range, place, text)),
        }
    }

    /// The field that is `value` everywhere, which messages call `place`.
    pub fn constant(value: f64, place: &str) -> Self {
        Self::unchecked(Formula::constant(value), Range::Finite, place, "")
    }

    fn unchecked(formula: Formula, range: Range, place: &str, text: &str) -> Self {
        Self { formula, range, place: place.into(), text: text.into(), derivatives: Arc::default() }
    }

    /// The value, if it depends on neither position nor time.
    pub fn as_constant(&self) -> Option<f64> {
        self.formula.as_constant()
    }

    /// The value at `time`, if it is the same everywhere and in range.
    pub(crate) fn as_uniform(&self, time: f64) -> Option<f64> {
        let mut value = [0.0];
        self.as_constant().or_else(|| {
            let is_uniform = !self.formula.depends_on_position();
            (is_uniform && self.evaluate(&[[0.0; 3]], time, &mut value).is_ok()).then_some(value[0])
        })
    }

    /// Whether the field is the constant zero.
    pub fn is_zero(&self) -> bool {
        self.as_constant() == Some(0.0)
    }

    /// Whether the field uses `t`.
    pub fn depends_on_time(&self) -> bool {
        self.formula.depends_on_time()
    }

    /// The formula, which evaluates without checks.
    pub fn formula(&self) -> &Formula {
        &self.formula
    }

    /// The formula's derivative along `axis`, which is worked out once.
    pub(super) fn derivative(&self, axis: usize) -> &Formula {
        &self.derivatives.get_or_init(|| [0, 1, 2].map(|axis| self.formula.derivative(axis)))[axis]
    }

    /// Where the field was given, such as `plate.toml:12: region.steel.source` or `--source`.
    pub fn place(&self) -> &str {
        &self.place
    }

    /// Writes the value at each of `points` to `values`, and refuses one that is out of range.
    pub fn evaluate(&self, points: &[Point], time: f64, values: &mut [f64]) -> Result<()> {
        self.formula.evaluate(points, time, values);
        // Counting has no early exit, so it vectorises.
        if values.iter().filter(|&&value| self.range.holds(value)).count() == values.len() {
            return Ok(());
        }
        let index = values.iter().take_while(|&&value| self.range.holds(value)).count();
        let time = self.formula.depends_on_time().then_some(time);
        Err(refuse_at(&self.place, &self.range.complaint(values[index]), points[index], time))
    }
}

/// Refuses the input at `place` for what it does at a point.
pub(super) fn refuse_at(place: &str, complaint: &str, point: Point, time: Option<f64>) -> Error {
    let [x, y, z] = point.map(shown);
    let when = time.map(|time| format!(" and t = {time}")).unwrap_or_default();
    Error::input(place, format!("{complaint} at ({x}, {y}, {z}){when}"))
}

/// Ten digits of `value`: enough for survey coordinates, and too few to show round-off.
fn shown(value: f64) -> Formula {
    Formula::constant(format!("{value:.9e}").parse().unwrap_or(value))
}

impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        self.formula == other.formula
    }
}

/// A constant shows its value, and anything else the text that it was read from.
impl fmt::Display for Field {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.as_constant() {
            Some(value) => shown(value).fmt(formatter),
            None => {
                formatter.write_str(&self.text.split_whitespace().collect::<Vec<_>>().join(" "))
            }
        }
    }
}
