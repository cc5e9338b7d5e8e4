//! Reads a problem file into a builder, keeping the line of every value.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::builder::{Assignment, MeshSource, Options, Refinement, Setting};
use super::value::Content;
use super::{ProblemBuilder, Value};
use crate::spelling::nearest;
use crate::{Error, Result};

/// The largest problem file, in bytes.
const MAX_BYTES: usize = 4 << 20;

const TOP_KEYS: &[&str] = &[
    "mesh",
    "degree",
    "refine",
    "scale",
    "axisymmetric",
    "periodic",
    "exact",
    "probes",
    "parameters",
    "material",
    "region",
    "boundary",
    "solver",
    "adapt",
    "refine_where",
    "time",
    "eigen",
];
const MATERIAL_KEYS: &[&str] = &["conductivity", "reaction", "source", "power", "capacity"];
const BOUNDARY_KEYS: &[&str] = &["dirichlet", "neumann", "robin"];
const ROBIN_KEYS: &[&str] = &["h", "ambient"];
const SOLVER_KEYS: &[&str] = &["tolerance", "max_iterations"];
const ADAPT_KEYS: &[&str] = &["tolerance", "max_dofs"];
const REFINE_KEYS: &[&str] = &["where", "group", "levels"];
const TIME_KEYS: &[&str] = &["end", "step", "initial", "save_every"];
const EIGEN_KEYS: &[&str] = &["count"];

/// Where a key belongs, for one that turns up elsewhere.
const HOMES: &[(&[&str], &str)] = &[
    (TOP_KEYS, "at the top, above the first [table]"),
    (MATERIAL_KEYS, "under [material] or [region.NAME]"),
    (BOUNDARY_KEYS, "under [boundary.NAME]"),
    (ROBIN_KEYS, "in `robin = { h = ..., ambient = ... }`"),
    (SOLVER_KEYS, "under [solver]"),
    (ADAPT_KEYS, "under [adapt]"),
    (REFINE_KEYS, "under [[refine_where]]"),
    (TIME_KEYS, "under [time]"),
    (EIGEN_KEYS, "under [eigen]"),
];

pub(super) fn read(path: &Path) -> Result<ProblemBuilder> {
    let text = File::open(path)
        .and_then(|file| io::read_to_string(file.take(MAX_BYTES as u64 + 1)))
        .map_err(|error| Error::input(path.display(), format!("cannot read it: {error}")))?;
    if text.len() > MAX_BYTES {
        let cause = format!("a problem file may have at most {} MiB", MAX_BYTES >> 20);
        return Err(Error::input(path.display(), cause));
    }
    let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
    let source = Source { path, text: &text, line_ends };
    let root = DeTable::parse(&text).map_err(|error| source.syntax_error(&error))?;
    let root = Spanned::new(0..0, DeValue::Table(root.into_inner()));
    statement(&Entry { source: &source, key: String::new(), value: &root }.table(TOP_KEYS)?)
}

fn statement(top: &Entry) -> Result<ProblemBuilder> {
    let path = top.source.path;
    let Some(mesh) = top.get("mesh") else {
        return Err(Error::input(
            path.display(),
            "names no mesh; start with `mesh = \"NAME.msh\"`",
        ));
    };
    let mesh = path.with_file_name(mesh.text()?);
    let mut builder = ProblemBuilder::new(MeshSource::File(mesh));
    builder.file = Some(path.to_owned());
    builder.options = options(top)?;

    for (name, entry) in top.named("parameters")? {
        builder.parameters.insert(name, entry.value()?);
    }
    for (index, probe) in top.items("probes")?.iter().enumerate() {
        if !probe.value.get_ref().is_array() {
            return Err(probe.refuse("expected a list of points, such as [[0.6, 0.2]]"));
        }
        let probe = Entry { key: format!("probe {}", index + 1), ..*probe };
        builder.file_probes.push(probe.value()?);
    }
    for entry in top.items("refine_where")? {
        builder.file_refinements.push(refinement(&entry.table(REFINE_KEYS)?)?);
    }

    let mut assign = |group: Option<&String>, settings: Vec<Setting>| {
        let assignment = |setting| Assignment { group: group.cloned(), setting, from_file: true };
        builder.assignments.extend(settings.into_iter().map(assignment));
    };
    if let Some(entry) = top.get("material") {
        assign(None, material(&entry.table(MATERIAL_KEYS)?)?);
    }
    for (name, entry) in top.named("region")? {
        assign(Some(&name), material(&entry.table(MATERIAL_KEYS)?)?);
    }
    for (name, entry) in top.named("boundary")? {
        assign(Some(&name), condition(&entry.table(BOUNDARY_KEYS)?)?);
    }
    Ok(builder)
}

fn options(top: &Entry) -> Result<Options> {
    let mut options = Options {
        scale: top.value_of("scale")?,
        periodic: top.switch("periodic")?,
        axisymmetric: top.switch("axisymmetric")?,
        degree: top.value_of("degree")?,
        refine: top.value_of("refine")?,
        exact: top.value_of("exact")?,
        ..Options::default()
    };
    if let Some(solver) = top.get("solver") {
        let solver = solver.table(SOLVER_KEYS)?;
        options.tolerance = solver.value_of("tolerance")?;
        options.max_iterations = solver.value_of("max_iterations")?;
    }
    if let Some(adapt) = top.get("adapt") {
        let adapt = adapt.table(ADAPT_KEYS)?;
        options.adapt_tolerance = adapt.value_of("tolerance")?;
        options.max_dofs = adapt.value_of("max_dofs")?;
        if options.adapt_tolerance.is_none() && options.max_dofs.is_none() {
            return Err(adapt.refuse("needs a `tolerance`, a `max_dofs` or both"));
        }
    }
    if let Some(time) = top.get("time") {
        let time = time.table(TIME_KEYS)?;
        options.time_end = time.value_of("end")?;
        options.time_step = time.value_of("step")?;
        options.initial = time.value_of("initial")?;
        options.save_every = time.value_of("save_every")?;
        if options.time_end.is_none() || options.time_step.is_none() {
            return Err(time.refuse("needs an `end` and a `step`"));
        }
    }
    if let Some(eigen) = top.get("eigen") {
        let eigen = eigen.table(EIGEN_KEYS)?;
        let count = eigen.value_of("count")?;
        options.modes = Some(count.ok_or_else(|| eigen.refuse("needs a `count` of modes"))?);
    }
    Ok(options)
}

fn material(table: &Entry) -> Result<Vec<Setting>> {
    let settings = [
        Some(Setting::Region(table.place())),
        table.value_of("conductivity")?.map(Setting::Conductivity),
        table.value_of("reaction")?.map(Setting::Reaction),
        table.value_of("source")?.map(Setting::Source),
        table.value_of("power")?.map(Setting::Power),
        table.value_of("capacity")?.map(Setting::Capacity),
    ];
    Ok(settings.into_iter().flatten().collect())
}

fn condition(table: &Entry) -> Result<Vec<Setting>> {
    let robin = |entry: Entry| {
        let incomplete = entry.refuse("expected `{ h = ..., ambient = ... }`, with both");
        if !entry.value.get_ref().is_table() {
            return Err(incomplete);
        }
        let entry = entry.table(ROBIN_KEYS)?;
        let (h, ambient) =
            entry.value_of("h")?.zip(entry.value_of("ambient")?).ok_or(incomplete)?;
        Ok(Setting::Robin { h, ambient })
    };
    let settings = [
        Some(Setting::Boundary(table.place())),
        table.value_of("dirichlet")?.map(Setting::Dirichlet),
        table.value_of("neumann")?.map(Setting::Neumann),
        table.get("robin").map(robin).transpose()?,
    ];
    Ok(settings.into_iter().flatten().collect())
}

fn refinement(table: &Entry) -> Result<Refinement> {
    let levels = table.value_of("levels")?.unwrap_or(Value::from(1));
    match (table.value_of("where")?, table.value_of("group")?) {
        (Some(target), None) => Ok(Refinement { target, by_group: false, levels }),
        (None, Some(target)) => Ok(Refinement { target, by_group: true, levels }),
        _ => Err(table.refuse("needs either `where` or `group`")),
    }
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
    } else if value.replacen(',', ".", 1).parse::<f64>().is_ok() {
        Some("decimals take a point, with a digit on each side and no other separator, as in 0.5")
    } else {
        (!value.contains('"')).then_some("formulas and file names need quotes, as in \"2*x\"")
    }
}

/// A value in the file, with its dotted key.
struct Entry<'a> {
    source: &'a Source<'a>,
    key: String,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Entry<'a> {
    fn place(&self) -> String {
        format!("{}: {}", self.source.place(self.value.span().start), self.key)
    }

    fn refuse(&self, cause: impl ToString) -> Error {
        Error::input(self.place(), cause)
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

    fn child(&self, name: &str, value: &'a Spanned<DeValue<'a>>) -> Self {
        let key =
            if self.key.is_empty() { name.to_owned() } else { format!("{}.{name}", self.key) };
        Self { source: self.source, key, value }
    }

    fn get(&self, name: &str) -> Option<Self> {
        self.value.get_ref().get(name).map(|value| self.child(name, value))
    }

    /// The entries of this table, in the order of the file.
    fn children(&self) -> Result<Vec<(String, Self)>> {
        let Some(table) = self.value.get_ref().as_table() else {
            return Err(self.expected("a table, such as [material] or [boundary.NAME]"));
        };
        let mut entries: Vec<_> = table.iter().collect();
        entries.sort_by_key(|(name, _)| name.span().start);
        let names = entries.into_iter().map(|(name, value)| (name.get_ref().as_ref(), value));
        Ok(names.map(|(name, value): (&str, _)| (name.into(), self.child(name, value))).collect())
    }

    /// Checks that this is a table with no keys but `known`.
    fn table(self, known: &[&str]) -> Result<Self> {
        let children = self.children()?;
        let Some((name, entry)) = children.iter().find(|child| !known.contains(&&*child.0)) else {
            return Ok(self);
        };
        let home = HOMES.iter().find(|(keys, _)| keys.contains(&name.as_str()));
        Err(entry.refuse(match (home, nearest(name, known.iter().copied())) {
            (Some((_, home)), _) => format!("`{name}` belongs {home}"),
            (_, Some(meant)) => format!("unknown key; did you mean `{meant}`?"),
            _ => format!("unknown key; the keys here are {}", known.join(", ")),
        }))
    }

    /// The entries of the table `name`, whose keys the user chooses.
    fn named(&self, name: &str) -> Result<Vec<(String, Self)>> {
        self.get(name).map_or(Ok(Vec::new()), |table| table.children())
    }

    /// The items of the list `name`. A lone table counts as a list of one.
    fn items(&self, name: &str) -> Result<Vec<Self>> {
        let Some(list) = self.get(name) else { return Ok(Vec::new()) };
        match list.value.get_ref() {
            DeValue::Array(items) => Ok(items.iter().map(|item| self.child(name, item)).collect()),
            DeValue::Table(_) => Ok(vec![list]),
            _ => Err(list.expected("a list")),
        }
    }

    fn text(&self) -> Result<&'a str> {
        self.value.get_ref().as_str().ok_or_else(|| self.expected("text in quotes"))
    }

    fn switch(&self, name: &str) -> Result<bool> {
        self.get(name).map_or(Ok(false), |entry| {
            entry.value.get_ref().as_bool().ok_or_else(|| entry.expected("true or false"))
        })
    }

    fn value_of(&self, name: &str) -> Result<Option<Value>> {
        self.get(name).map(|entry| entry.value()).transpose()
    }

    fn value(&self) -> Result<Value> {
        let content = match self.value.get_ref() {
            DeValue::String(text) => Content::Text(text.to_string()),
            DeValue::Integer(integer) => i128::from_str_radix(integer.as_str(), integer.radix())
                .map(|integer| Content::Number(integer as f64))
                .map_err(|error| self.refuse(error))?,
            DeValue::Float(float) => {
                Content::Number(float.as_str().parse().map_err(|error| self.refuse(error))?)
            }
            DeValue::Array(items) => {
                let item =
                    |value| Self { source: self.source, key: self.key.clone(), value }.value();
                Content::List(items.iter().map(item).collect::<Result<_>>()?)
            }
            _ => return Err(self.expected("a number or a formula")),
        };
        Ok(Value { content, place: self.place() })
    }
}
