//! What the user is told of the sheets: what is in force, and what may not be meant.

use super::{Property, Sheet, Sheets, Stated};
use crate::problem::{Robin, Source};

/// The most regions that a warning names.
const MAX_NAMED: usize = 5;

impl Sheets<'_> {
    /// The groups of each set of cells that takes `property` from the default material.
    fn inheritors<T>(&self, property: Property<T>) -> impl Iterator<Item = &[usize]> {
        let sets =
            move |&group| self.sheets.get(&Some(group)).is_some_and(|s| property(s).is_some());
        let labels = self.mesh.cell_labels().iter().map(|label| &label.groups[..]);
        labels.filter(move |groups| !groups.iter().any(sets))
    }

    fn uses_default<T>(&self, property: Property<T>) -> bool {
        self.inheritors(property).next().is_some()
    }

    /// The warnings about materials. Their capacity counts only if the problem `has_capacity`.
    pub(super) fn doubts(&self, has_capacity: bool) -> impl Iterator<Item = String> + use<> {
        let doubts = [
            self.idle(|sheet| &sheet.conductivity),
            self.idle(|sheet| &sheet.reaction),
            self.idle(|sheet| &sheet.source),
            self.idle(|sheet| &sheet.capacity),
            self.forgotten("conductivity", |sheet| &sheet.conductivity),
            self.forgotten("capacity", |sheet| &sheet.capacity).filter(|_| has_capacity),
        ];
        doubts.into_iter().flatten()
    }

    /// A file may keep a default that no cell takes, but a flag is given to change something.
    fn idle<T>(&self, property: Property<T>) -> Option<String> {
        let default = property(self.sheets.get(&None)?).as_ref()?;
        (!default.from_file && !self.uses_default(property))
            .then(|| format!("{} has no effect: every region has its own", default.place))
    }

    /// Beside regions with real values, the built-in 1 most likely means that one was overlooked.
    fn forgotten<T>(&self, key: &str, property: Property<T>) -> Option<String> {
        // The default material sorts first.
        let (first, _) = self.sheets.iter().find(|(_, sheet)| property(sheet).is_some())?;
        let name = |groups: &[usize]| match groups.first() {
            Some(&group) => format!("\"{}\"", self.name(Some(group))),
            None => "the cells outside all groups".to_owned(),
        };
        let mut names = Vec::from_iter(self.inheritors(property).map(name));
        names.dedup();
        let more = if names.len() > MAX_NAMED { " and others" } else { "" };
        names.truncate(MAX_NAMED);
        (first.is_some() && !names.is_empty()).then(|| {
            format!(
                "no {key} is given for {}{more}, so it is 1 there. If that is meant, state it \
                 under [material] or with --{key}",
                names.join(", ")
            )
        })
    }

    /// What is in force, in words: materials first, then conditions.
    pub(super) fn description(&self, has_capacity: bool) -> Vec<(String, String)> {
        let empty = Sheet::default();
        let default = self.sheets.get(&None).unwrap_or(&empty);
        let named = |dimension| {
            let sheets = self.sheets.iter().filter(move |(scope, _)| {
                scope.is_some_and(|group| self.mesh.groups()[group].dimension == dimension)
            });
            sheets.map(|(&scope, sheet)| (self.name(scope), sheet))
        };

        let [conductivity, capacity, reaction, source] = default.material_words();
        let in_force = [
            (
                self.uses_default(|s| &s.conductivity),
                conductivity.or(Some("conductivity 1".into())),
            ),
            (
                self.uses_default(|s| &s.capacity),
                capacity.or(has_capacity.then(|| "capacity 1".into())),
            ),
            (self.uses_default(|s| &s.reaction), reaction),
            (self.uses_default(|s| &s.source), source.or(Some("source 0".into()))),
        ];
        let mut rows =
            vec![("material".to_owned(), join(in_force.map(|(on, w)| w.filter(|_| on))))];
        for (name, sheet) in named(self.mesh.dimension()) {
            rows.push((format!("region {name}"), join(sheet.material_words())));
        }
        rows.retain(|(_, words)| !words.is_empty());

        let material_rows = rows.len();
        for (name, sheet) in named(self.mesh.dimension() - 1) {
            rows.push((format!("boundary {name}"), sheet.condition_words()));
        }
        if self.mesh.face_labels().iter().any(|label| self.governing(label) == [None]) {
            let title = if rows.len() > material_rows { "other boundaries" } else { "boundary" };
            rows.push((title.to_owned(), default.condition_words()));
        }
        rows
    }
}

fn join<const N: usize>(words: [Option<String>; N]) -> String {
    words.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

impl Sheet {
    fn material_words(&self) -> [Option<String>; 4] {
        [
            self.conductivity.as_ref().map(|stated| format!("conductivity {}", stated.value)),
            self.capacity.as_ref().map(|stated| format!("capacity {}", stated.value)),
            self.reaction.as_ref().map(|stated| format!("reaction {}", stated.value)),
            self.source.as_ref().map(|stated| match &stated.value {
                Source::Density(density) => format!("source {density}"),
                Source::Power { total, .. } => format!("power {total}"),
            }),
        ]
    }

    fn condition_words(&self) -> String {
        let words = join([
            self.dirichlet.as_ref().map(|stated| format!("u = {}", stated.value)),
            self.neumann.as_ref().map(|stated| format!("inflow {}", stated.value)),
            self.robin.as_ref().map(|Stated { value: Robin { h, ambient }, .. }| {
                format!("h = {h} to ambient {ambient}")
            }),
        ]);
        if words.is_empty() { "insulated".to_owned() } else { words }
    }
}
