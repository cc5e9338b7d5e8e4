//! Values as they are given, before they are understood.

use super::field::{Field, Range};
use crate::formula::{Formula, Parameters};
use crate::{Error, Result};

/// How much of a formula a message quotes.
const MAX_QUOTED: usize = 100;

/// A number, the text of a formula, or a list of values. Made with `into()`.
#[derive(Clone, Debug)]
pub struct Value {
    pub(super) content: Content,
    /// Where it was given. Empty until that is known.
    pub(super) place: String,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    Number(f64),
    Text(String),
    List(Vec<Value>),
}

impl Value {
    pub(super) fn new(content: Content) -> Self {
        Self { content, place: String::new() }
    }

    /// Says where the value came from, for messages about it, unless that is known already.
    #[must_use]
    pub fn at(mut self, place: &str) -> Self {
        if let Content::List(items) = self.content {
            self.content = Content::List(items.into_iter().map(|item| item.at(place)).collect());
        }
        if self.place.is_empty() {
            self.place = place.to_owned();
        }
        self
    }

    pub(super) fn refuse(&self, cause: impl ToString) -> Error {
        Error::input(&self.place, cause)
    }

    pub(super) fn as_text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(super) fn as_list(&self) -> Option<&[Value]> {
        match &self.content {
            Content::List(items) => Some(items),
            _ => None,
        }
    }

    pub(super) fn formula(&self, parameters: &Parameters) -> Result<Formula> {
        match &self.content {
            &Content::Number(number) => Ok(Formula::constant(number)),
            Content::Text(text) => Formula::parse(text, parameters).map_err(|error| {
                self.refuse(match text.len() {
                    ..=MAX_QUOTED => format!("in {text:?}, {error}"),
                    _ => error.to_string(),
                })
            }),
            Content::List(_) => Err(self.refuse("expected a number or a formula, found a list")),
        }
    }

    pub(super) fn field(&self, parameters: &Parameters, range: Range) -> Result<Field> {
        let formula = self.formula(parameters)?;
        Field::new(formula, range, &self.place, self.as_text().unwrap_or_default())
    }

    pub(super) fn number(&self, parameters: &Parameters, range: Range) -> Result<f64> {
        let constant = self.field(parameters, range)?.as_constant();
        constant.ok_or_else(|| self.refuse("must be a constant, but depends on position or time"))
    }

    /// A number strictly between 0 and 1.
    pub(super) fn fraction(&self, parameters: &Parameters) -> Result<f64> {
        match self.number(parameters, Range::Positive)? {
            number @ ..1.0 => Ok(number),
            number => Err(self.refuse(format!("is relative, so must be below 1, but is {number}"))),
        }
    }

    /// A whole number of at least `least`. One too large for `usize` becomes the largest.
    pub(super) fn count(&self, parameters: &Parameters, least: usize) -> Result<usize> {
        let number = self.number(parameters, Range::Finite)?;
        if number.fract() != 0.0 || number < least as f64 {
            return Err(
                self.refuse(format!("must be a whole number from {least}, but is {number}"))
            );
        }
        Ok(number as usize)
    }
}

macro_rules! from_numbers {
    ($($number:ty),+) => {$(
        impl From<$number> for Value {
            fn from(number: $number) -> Self {
                Self::new(Content::Number(number as f64))
            }
        }
    )+};
}

from_numbers!(f64, i32, usize);

impl From<String> for Value {
    fn from(formula: String) -> Self {
        Self::new(Content::Text(formula))
    }
}

impl From<&str> for Value {
    fn from(formula: &str) -> Self {
        formula.to_owned().into()
    }
}

impl From<&String> for Value {
    fn from(formula: &String) -> Self {
        formula.clone().into()
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::new(Content::List(items.into_iter().map(T::into).collect()))
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        Vec::from(items).into()
    }
}
