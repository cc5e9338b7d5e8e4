//! From what is said about groups to what holds on each label: names, precedence and conflicts.

mod words;

use std::collections::BTreeMap;

use super::builder::{Assignment, Setting};
use super::field::{Field, Range};
use super::{ALL, Condition, Conductivity, Material, Regime, Robin, Source, Value, axes};
use crate::formula::Parameters;
use crate::mesh::{FaceLabel, Mesh};
use crate::{Error, Result};

pub(super) struct Assigned {
    pub(super) materials: Vec<Material>,
    pub(super) conditions: Vec<Condition>,
    pub(super) description: Vec<(String, String)>,
    pub(super) warnings: Vec<String>,
}

pub(super) fn resolve(
    assignments: &[Assignment],
    mesh: &Mesh,
    parameters: &Parameters,
    regime: &Regime,
) -> Result<Assigned> {
    let mut sheets = Sheets { mesh, parameters, sheets: BTreeMap::new(), warnings: Vec::new() };
    for assignment in assignments {
        sheets.record(assignment)?;
    }
    sheets.check_power()?;
    let has_capacity = !matches!(regime, Regime::Steady);
    let doubts = sheets.doubts(has_capacity);
    sheets.warnings.extend(doubts);
    let materials = mesh.cell_labels().iter().map(|label| sheets.material(&label.groups));
    let conditions = mesh.face_labels().iter().map(|label| sheets.condition(label));
    Ok(Assigned {
        materials: materials.collect::<Result<_>>()?,
        conditions: conditions.collect::<Result<_>>()?,
        description: sheets.description(has_capacity),
        warnings: sheets.warnings,
    })
}

/// The group called `name`, among points, curves, surfaces and volumes alike.
pub(super) fn group_of_any_dimension(mesh: &Mesh, name: &str) -> Result<usize, String> {
    let mut found: Vec<_> = (0..4).filter_map(|d| mesh.find_group(name, d).ok()).collect();
    let exact = |index: &usize| mesh.groups()[*index].name.as_deref() == Some(name);
    if found.iter().any(exact) {
        found.retain(exact);
    }
    match found[..] {
        [] => mesh.find_group(name, mesh.dimension() - 1),
        [index] => Ok(index),
        _ => Err(format!("groups of several dimensions are called \"{name}\"; rename one in Gmsh")),
    }
}

/// A value, with where it was said.
struct Stated<T> {
    value: T,
    place: String,
    from_file: bool,
}

/// All that is said about one group.
#[derive(Default)]
struct Sheet {
    conductivity: Option<Stated<Conductivity>>,
    reaction: Option<Stated<Field>>,
    source: Option<Stated<Source>>,
    capacity: Option<Stated<Field>>,
    dirichlet: Option<Stated<Field>>,
    neumann: Option<Stated<Field>>,
    robin: Option<Stated<Robin>>,
}

/// Picks one property from a sheet.
type Property<T> = fn(&Sheet) -> &Option<Stated<T>>;

struct Sheets<'a> {
    mesh: &'a Mesh,
    parameters: &'a Parameters,
    /// By group. `None` holds the default material and the condition on `all`.
    sheets: BTreeMap<Option<usize>, Sheet>,
    warnings: Vec<String>,
}

impl Sheets<'_> {
    fn record(&mut self, assignment: &Assignment) -> Result<()> {
        let (group, place) = self.group(assignment)?;
        let (mesh, parameters, from_file) = (self.mesh, self.parameters, assignment.from_file);
        let field = |value: &Value, range| value.field(parameters, range);
        let origin = (place, from_file);
        let sheet = self.sheets.entry(group).or_default();
        match &assignment.setting {
            Setting::Region(_) | Setting::Boundary(_) => Ok(()),
            Setting::Conductivity(value) => {
                state(&mut sheet.conductivity, axes::conductivity(value, mesh, parameters)?, origin)
            }
            Setting::Reaction(value) => {
                state(&mut sheet.reaction, field(value, Range::NonNegative)?, origin)
            }
            Setting::Capacity(value) => {
                state(&mut sheet.capacity, field(value, Range::Positive)?, origin)
            }
            Setting::Source(value) => {
                state(&mut sheet.source, Source::Density(field(value, Range::Finite)?), origin)
            }
            Setting::Power(value) => {
                let total = field(value, Range::Finite)?;
                if total.formula().depends_on_position() {
                    return Err(
                        value.refuse("is a total, so cannot depend on position; use `source`")
                    );
                }
                state(&mut sheet.source, Source::Power { total, group }, origin)
            }
            Setting::Dirichlet(value) => {
                sheet.neumann.take_if(|old| old.from_file && !from_file);
                sheet.robin.take_if(|old| old.from_file && !from_file);
                state(&mut sheet.dirichlet, field(value, Range::Finite)?, origin)
            }
            Setting::Neumann(value) => {
                sheet.dirichlet.take_if(|old| old.from_file && !from_file);
                state(&mut sheet.neumann, field(value, Range::Finite)?, origin)
            }
            Setting::Robin { h, ambient } => {
                let (h, ambient) = (field(h, Range::NonNegative)?, field(ambient, Range::Finite)?);
                sheet.dirichlet.take_if(|old| old.from_file && !from_file);
                state(&mut sheet.robin, Robin { h, ambient }, origin)
            }
        }
    }

    /// The group that `assignment` is about, and its place.
    fn group<'a>(&mut self, assignment: &'a Assignment) -> Result<(Option<usize>, &'a str)> {
        use Setting::*;
        let (place, on_faces) = match &assignment.setting {
            Region(place) => (place, false),
            Conductivity(v) | Reaction(v) | Source(v) | Power(v) | Capacity(v) => (&v.place, false),
            Boundary(place) => (place, true),
            Dirichlet(v) | Neumann(v) | Robin { h: v, .. } => (&v.place, true),
        };
        let group = match &assignment.group {
            None => Ok(None),
            Some(name) if on_faces => self.boundary(name),
            Some(name) => self.mesh.find_group(name, self.mesh.dimension()).map(Some),
        };
        Ok((group.map_err(|cause| Error::input(place, cause))?, place))
    }

    /// The group of faces called `name`, or `None` for the whole outer boundary.
    fn boundary(&mut self, name: &str) -> Result<Option<usize>, String> {
        let labels = self.mesh.face_labels();
        match self.mesh.find_group(name, self.mesh.dimension() - 1) {
            Ok(group) if name != ALL => {
                if labels.iter().all(|label| label.on_axis || !label.groups.contains(&group)) {
                    return Err(format!("\"{name}\" lies on the axis, which takes no condition"));
                }
                Ok(Some(group))
            }
            Err(cause) if !name.trim().eq_ignore_ascii_case(ALL) => Err(cause),
            _ if !labels.iter().any(|label| label.outer) => {
                Err(format!("{} has no outer boundary", self.mesh.name()))
            }
            Ok(group) => {
                let tag = self.mesh.groups()[group].tag;
                let warning = format!(
                    "`{ALL}` is the whole outer boundary; the mesh's group of that name goes by its number, {tag}"
                );
                if !self.warnings.contains(&warning) {
                    self.warnings.push(warning);
                }
                Ok(None)
            }
            Err(_) => Ok(None),
        }
    }

    /// A total for the whole mesh cannot be kept if part of the mesh has another source.
    fn check_power(&self) -> Result<()> {
        let mut sources = self.sheets.values().filter_map(|sheet| sheet.source.as_ref());
        match (sources.next(), sources.next()) {
            (Some(Stated { value: Source::Power { group: None, .. }, place, .. }), Some(other)) => {
                let cause = format!(
                    "is spread over the whole mesh, but part of it has its own source ({}); give each region its power",
                    other.place
                );
                Err(Error::input(place, cause))
            }
            _ => Ok(()),
        }
    }

    /// What `scopes` say of a property, on which they must agree.
    fn agreed<T: PartialEq>(
        &self,
        scopes: &[Option<usize>],
        property: Property<T>,
    ) -> Result<Option<(Option<usize>, &Stated<T>)>> {
        let stated = |&scope| Some((scope, property(self.sheets.get(&scope)?).as_ref()?));
        let mut all = scopes.iter().filter_map(stated);
        let Some(first) = all.next() else { return Ok(None) };
        match all.find(|other| other.1.value != first.1.value) {
            Some(other) => Err(self.conflict(first, other, "set this differently")),
            None => Ok(Some(first)),
        }
    }

    fn conflict<A, B>(
        &self,
        first: (Option<usize>, &Stated<A>),
        second: (Option<usize>, &Stated<B>),
        fault: &str,
    ) -> Error {
        let [a, b] = [first.0, second.0].map(|scope| self.name(scope));
        let cause = format!("groups \"{a}\" and \"{b}\" overlap, and {fault} ({})", first.1.place);
        Error::input(&second.1.place, cause)
    }

    fn name(&self, scope: Option<usize>) -> String {
        scope.map_or(ALL.to_owned(), |group| self.mesh.groups()[group].key())
    }

    /// A property of the cells in `groups`: theirs, or else the default material's.
    fn inherited<T: PartialEq + Clone>(
        &self,
        groups: &[usize],
        property: Property<T>,
    ) -> Result<Option<T>> {
        let scopes: Vec<_> = groups.iter().copied().map(Some).collect();
        let stated = self.agreed(&scopes, property)?.or(self.agreed(&[None], property)?);
        Ok(stated.map(|(_, stated)| stated.value.clone()))
    }

    fn material(&self, groups: &[usize]) -> Result<Material> {
        let conductivity = self.inherited(groups, |sheet| &sheet.conductivity)?;
        let reaction = self.inherited(groups, |sheet| &sheet.reaction)?;
        let source = self.inherited(groups, |sheet| &sheet.source)?;
        let capacity = self.inherited(groups, |sheet| &sheet.capacity)?;
        Ok(Material {
            conductivity: conductivity
                .unwrap_or_else(|| Conductivity::Isotropic(Field::constant(1.0, "conductivity"))),
            reaction: reaction.unwrap_or_else(|| Field::constant(0.0, "reaction")),
            source: source.unwrap_or_else(|| Source::Density(Field::constant(0.0, "source"))),
            capacity: capacity.unwrap_or_else(|| Field::constant(1.0, "capacity")),
        })
    }

    /// The sheets that govern faces: those of their groups, or failing any, that of `all`.
    fn governing(&self, label: &FaceLabel) -> Vec<Option<usize>> {
        let groups = label.groups.iter().copied().map(Some);
        let named: Vec<_> = groups.filter(|scope| self.sheets.contains_key(scope)).collect();
        match label {
            FaceLabel { on_axis: true, .. } => Vec::new(),
            FaceLabel { outer: true, .. } if named.is_empty() => vec![None],
            _ => named,
        }
    }

    fn condition(&self, label: &FaceLabel) -> Result<Condition> {
        let scopes = self.governing(label);
        let dirichlet = self.agreed(&scopes, |sheet| &sheet.dirichlet)?;
        let neumann = self.agreed(&scopes, |sheet| &sheet.neumann)?;
        let robin = self.agreed(&scopes, |sheet| &sheet.robin)?;
        self.check_exclusive(dirichlet, neumann)?;
        self.check_exclusive(dirichlet, robin)?;
        Ok(Condition {
            dirichlet: dirichlet.map(|(_, stated)| stated.value.clone()),
            neumann: neumann.map(|(_, stated)| stated.value.clone()),
            robin: robin.map(|(_, stated)| stated.value.clone()),
        })
    }

    fn check_exclusive<T>(
        &self,
        dirichlet: Option<(Option<usize>, &Stated<Field>)>,
        inflow: Option<(Option<usize>, &Stated<T>)>,
    ) -> Result<()> {
        let Some((fixed, inflow)) = dirichlet.zip(inflow) else { return Ok(()) };
        if fixed.0 != inflow.0 {
            return Err(self.conflict(fixed, inflow, "one gives a flux where the other fixes u"));
        }
        let cause = format!("cannot give a flux where u is fixed ({}); keep one", fixed.1.place);
        Err(Error::input(&inflow.1.place, cause))
    }
}

/// Fills `slot`, unless the same source has already filled it with something else.
fn state<T: PartialEq>(slot: &mut Option<Stated<T>>, value: T, origin: (&str, bool)) -> Result<()> {
    let (place, from_file) = origin;
    if let Some(old) = slot.as_ref().filter(|old| old.from_file == from_file && old.value != value)
    {
        return Err(Error::input(place, format!("conflicts with {}; keep one", old.place)));
    }
    *slot = Some(Stated { value, place: place.to_owned(), from_file });
    Ok(())
}
