//! Names that formulas may use.

use std::collections::{BTreeMap, BTreeSet};

use super::{Formula, lexer, parser};

/// Named values, which [`Formula::parse`] substitutes.
#[derive(Clone, Debug, Default)]
pub struct Parameters(BTreeMap<String, Formula>);

impl Parameters {
    /// Gives `name` a value, or says why it cannot be a parameter's name.
    pub fn set(&mut self, name: &str, value: Formula) -> Result<(), String> {
        if name.is_empty() || lexer::name_length(name) < name.len() {
            return Err(format!(
                "`{name}` cannot be a name: use letters, digits and `_`, and no digit first"
            ));
        }
        if parser::is_reserved(name) {
            return Err(format!("`{name}` already has a meaning in formulas; choose another name"));
        }
        self.0.insert(name.to_owned(), value);
        Ok(())
    }

    /// The value of `name`.
    pub fn get(&self, name: &str) -> Option<&Formula> {
        self.0.get(name)
    }

    /// The names, in alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The names that occur in `text`, known or not, so that definitions can be put in order.
    pub(crate) fn mentioned_in(text: &str) -> BTreeSet<&str> {
        let tokens = lexer::tokens(text).unwrap_or_default();
        tokens.iter().filter(|token| token.kind == lexer::Kind::Name).map(|t| t.text).collect()
    }
}
