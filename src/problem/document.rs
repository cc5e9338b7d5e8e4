//! A TOML document whose every value knows its line, so that messages can name it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Value;
use super::keys::{HOMES, Key, Kind, OTHER_NAMES};
use super::value::Content;
use crate::spelling::nearest;
use crate::{Error, Result};

/// The largest problem file, in bytes.
const MAX_BYTES: usize = 4 << 20;

/// Reads the file at `path`, checks it against `keys`, and lets `interpret` see it.
pub(super) fn read<T>(
    path: &Path,
    keys: &'static [Key],
    interpret: impl FnOnce(&Entry) -> Result<T>,
) -> Result<T> {
    let text = File::open(path)
        .and_then(|file| io::read_to_string(file.take(MAX_BYTES as u64 + 1)))
        .map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData => "it is not UTF-8 text; save it in that encoding".into(),
            _ => format!("cannot read it: {error}"),
        })
        .map_err(|cause| Error::input(path.display(), cause))?;
    if text.len() > MAX_BYTES {
        let cause = format!("a problem file may have at most {} MiB", MAX_BYTES >> 20);
        return Err(Error::input(path.display(), cause));
    }
    let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
    let source = Source { path, text: &text, line_ends };
    let root = DeTable::parse(&text).map_err(|error| source.syntax_error(&error))?;
    let root = Spanned::new(0..0, DeValue::Table(root.into_inner()));
    let top = Entry { source: &source, key: String::new(), value: &root };
    top.check(Kind::Table(keys))?;
    interpret(&top)
}

struct Source<'a> {
    path: &'a Path,
    text: &'a str,
    line_ends: Vec<usize>,
}

impl Source<'_> {
    /// The line of the byte at `offset`, counted from 0.
    fn line(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|&end| end < offset)
    }

    fn place(&self, offset: usize) -> String {
        format!("{}:{}", self.path.display(), self.line(offset) + 1)
    }

    fn syntax_error(&self, error: &toml::de::Error) -> Error {
        let offset = error.span().map_or(0, |span| span.start);
        let line = self.text.lines().nth(self.line(offset)).unwrap_or_default().trim_ascii();
        let quoted: String = line.chars().filter(|c| !c.is_control()).take(100).collect();
        let hint = syntax_hint(line).map(|hint| format!("; {hint}")).unwrap_or_default();
        let cause = format!("cannot read `{quoted}`: {}{hint}", error.message().trim());
        Error::input(self.place(offset), cause)
    }
}

/// What people who do not know TOML most likely meant by a line that it refuses.
fn syntax_hint(line: &str) -> Option<&'static str> {
    let code = line.split('#').next()?.trim();
    if code.contains(['“', '”', '‘', '’']) {
        return Some("use straight quotes");
    }
    if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        return Some("it holds a special space, as from a web page; type a plain one");
    }
    let Some((_, value)) = code.split_once('=') else {
        let bare = |c: char| c.is_ascii_alphanumeric() || "[]._-".contains(c);
        return (code.starts_with('[') && !code.contains('"') && !code.chars().all(bare))
            .then_some(
                "a name with spaces or accents needs quotes, as in [boundary.\"hot side\"]",
            );
    };
    let value = value.trim();
    if value.parse::<toml::Value>().is_ok() {
        None
    } else if value.contains('\\') {
        Some("write paths with `/`")
    } else if value.replacen(',', ".", 1).parse::<f64>().is_ok()
        || with_decimal_points(value).parse::<toml::Value>().is_ok()
    {
        Some("decimals take a point, with a digit on each side and no other separator, as in 0.5")
    } else {
        (!value.contains('"')).then_some("formulas and file names need quotes, as in \"2*x\"")
    }
}

/// `text` with a point for each comma that stands between two digits.
fn with_decimal_points(text: &str) -> String {
    let is_digit = |c: char| c.is_ascii_digit();
    let is_decimal =
        |at: usize| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
    text.char_indices().map(|(at, c)| if c == ',' && is_decimal(at) { '.' } else { c }).collect()
}

/// A value in the file, with its dotted key.
#[derive(Clone)]
pub(super) struct Entry<'a> {
    source: &'a Source<'a>,
    key: String,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Entry<'a> {
    pub(super) fn place(&self) -> String {
        match &*self.key {
            "" => self.source.path.display().to_string(),
            key => format!("{}: {key}", self.source.place(self.value.span().start)),
        }
    }

    pub(super) fn refuse(&self, cause: impl ToString) -> Error {
        Error::input(self.place(), cause)
    }

    /// The same value, which messages are to call `key`.
    pub(super) fn called(&self, key: String) -> Self {
        Self { key, ..*self }
    }

    pub(super) fn get(&self, name: &str) -> Option<Self> {
        self.value.get_ref().get(name).map(|value| self.child(name, value))
    }

    /// The entries of the table `name`, whose keys the user chooses.
    pub(super) fn named(&self, name: &str) -> Vec<(&'a str, Self)> {
        self.get(name).map_or(Vec::new(), |table| table.children())
    }

    /// The items of the list `name`.
    pub(super) fn list(&self, name: &str) -> Vec<Self> {
        self.get(name).map_or(Vec::new(), |list| list.items())
    }

    pub(super) fn text_of(&self, name: &str) -> &'a str {
        self.get(name).and_then(|entry| entry.value.get_ref().as_str()).unwrap_or_default()
    }

    pub(super) fn is_on(&self, name: &str) -> bool {
        self.get(name).and_then(|entry| entry.value.get_ref().as_bool()).unwrap_or_default()
    }

    pub(super) fn value_of(&self, name: &str) -> Result<Option<Value>> {
        self.get(name).map(|entry| entry.value()).transpose()
    }

    pub(super) fn value(&self) -> Result<Value> {
        let content = match self.value.get_ref() {
            DeValue::String(text) => Content::Text(text.to_string()),
            DeValue::Integer(integer) => i128::from_str_radix(integer.as_str(), integer.radix())
                .map(|integer| Content::Number(integer as f64))
                .map_err(|error| self.refuse(error))?,
            DeValue::Float(float) => {
                Content::Number(float.as_str().parse().map_err(|error| self.refuse(error))?)
            }
            DeValue::Array(_) => {
                Content::List(self.items().iter().map(Self::value).collect::<Result<_>>()?)
            }
            _ => return Err(self.expected("a number or a formula")),
        };
        Ok(Value { content, place: self.place() })
    }

    fn child(&self, name: &str, value: &'a Spanned<DeValue<'a>>) -> Self {
        let key =
            if self.key.is_empty() { name.to_owned() } else { format!("{}.{name}", self.key) };
        Self { source: self.source, key, value }
    }

    /// The entries of this table, in the order of the file.
    fn children(&self) -> Vec<(&'a str, Self)> {
        let mut entries = Vec::from_iter(self.value.get_ref().as_table().into_iter().flatten());
        entries.sort_by_key(|(name, _)| name.span().start);
        let names = entries.into_iter().map(|(name, value)| (name.get_ref().as_ref(), value));
        names.map(|(name, value): (&str, _)| (name, self.child(name, value))).collect()
    }

    /// The items of this list. Anything else counts as a list of one.
    fn items(&self) -> Vec<Self> {
        match self.value.get_ref() {
            DeValue::Array(items) => {
                items.iter().map(|value| Self { value, ..self.clone() }).collect()
            }
            _ => vec![self.clone()],
        }
    }

    /// Refuses whatever in this entry is not of `kind`.
    fn check(&self, kind: Kind) -> Result<()> {
        let found = self.value.get_ref();
        let demand = |holds: bool, wanted: &str| holds.then_some(()).ok_or(self.expected(wanted));
        match kind {
            Kind::Text => demand(found.is_str(), "text in quotes"),
            Kind::Switch => demand(found.is_bool(), "true or false"),
            // Only the mesh can tell how long a list has to be.
            Kind::Value | Kind::Tensor => self.value().map(drop),
            Kind::Points if self.items().iter().all(|item| item.value.get_ref().is_array()) => {
                Ok(())
            }
            Kind::Points => Err(self.refuse("expected a list of points, such as [[0.6, 0.2]]")),
            Kind::Table(keys) => self.check_table(keys),
            Kind::Tables(keys) => self.items().iter().try_for_each(|item| item.check_table(keys)),
            Kind::Named(&kind) => {
                demand(found.is_table(), "a table")?;
                self.children().iter().try_for_each(|(_, entry)| entry.check(kind))
            }
        }
    }

    fn check_table(&self, keys: &[Key]) -> Result<()> {
        if !self.value.get_ref().is_table() {
            return Err(self.expected(&format!("a table with the keys {}", listed(keys))));
        }
        for (name, entry) in self.children() {
            let key = keys.iter().find(|key| key.name == name);
            entry.check(key.ok_or_else(|| entry.refuse(unknown(name, keys)))?.kind)?;
        }
        match keys.iter().find(|key| key.is_required && self.get(key.name).is_none()) {
            Some(key) => Err(self.refuse(format!("needs `{}`. {}", key.name, key.meaning))),
            None => Ok(()),
        }
    }

    fn expected(&self, wanted: &str) -> Error {
        let found = match self.value.get_ref() {
            DeValue::String(_) => "text",
            DeValue::Integer(_) | DeValue::Float(_) => "a number",
            DeValue::Boolean(_) => "true or false",
            DeValue::Datetime(_) => "a date",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        self.refuse(format!("expected {wanted}, found {found}"))
    }
}

fn listed(keys: &[Key]) -> String {
    Vec::from_iter(keys.iter().map(|key| key.name)).join(", ")
}

/// What to say of a `name` that is none of `keys`.
fn unknown(name: &str, keys: &[Key]) -> String {
    let has = |keys: &[Key], name| keys.iter().any(|key| key.name == name);
    if let Some((_, home)) = HOMES.iter().find(|(keys, _)| has(keys, name)) {
        return format!("`{name}` belongs {home}");
    }
    let lower = name.to_lowercase();
    let other = OTHER_NAMES.iter().find(|(names, key)| names.contains(&&*lower) && has(keys, key));
    let meant = other.map(|other| other.1).or(nearest(name, keys.iter().map(|key| key.name)));
    match keys.iter().find(|key| Some(key.name) == meant) {
        Some(key) => format!("unknown key; did you mean `{}`? {}", key.name, key.meaning),
        None => format!("unknown key; the keys here are {}", listed(keys)),
    }
}
