//! Physical groups, and the labels that say which of them a cell or face belongs to.

use std::collections::{BTreeMap, HashMap};

use super::Mesh;
use super::builder::MeshBuilder;
use crate::spelling;

/// The commonest reason for which a group is empty.
pub(super) const LOST_GROUPS: &str =
    "with Mesh.SaveAll, Gmsh drops the groups from an MSH 2.2 file, so turn it off or save as 4.1";

/// One of Gmsh's physical groups.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// 0 for points, 1 for curves, 2 for surfaces and 3 for volumes.
    pub dimension: usize,
    /// Its number.
    pub tag: i32,
    /// Its name, if it was given one.
    pub name: Option<String>,
    key: String,
    /// How many of its elements are part of the mesh.
    pub(super) elements: usize,
}

impl Group {
    /// What reports call it, unique within its dimension: its name, or its number if it has no
    /// name, shares one, or is named `all`.
    pub fn key(&self) -> String {
        self.key.clone()
    }

    /// Its name and number, for messages.
    pub(super) fn title(&self) -> String {
        match &self.name {
            Some(name) => format!("\"{name}\" ({})", self.tag),
            None => self.tag.to_string(),
        }
    }
}

/// A combination of groups that some cells belong to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CellLabel {
    /// Indices into [`Mesh::groups`], ascending.
    pub groups: Vec<usize>,
}

/// A side of a cell that lies on the boundary or in a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Face {
    /// The cell.
    pub cell: u32,
    /// `2 * axis + end`.
    pub side: u8,
    /// An index into [`Mesh::face_labels`].
    pub label: u32,
}

/// A combination of groups that some faces belong to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FaceLabel {
    /// Indices into [`Mesh::groups`], ascending.
    pub groups: Vec<usize>,
    /// Whether the faces belong to `all`: the boundary, less joined faces and the axis.
    pub outer: bool,
    /// Whether the faces lie on the axis of an axisymmetric mesh.
    pub on_axis: bool,
}

impl FaceLabel {
    /// What one side counts for in a surface integral: interior faces are listed from both.
    pub(crate) fn share(&self) -> f64 {
        if self.outer || self.on_axis { 1.0 } else { 0.5 }
    }
}

/// The groups, and all that belongs to them.
#[derive(Default)]
pub(super) struct Labels {
    pub groups: Vec<Group>,
    pub cells: Vec<CellLabel>,
    pub faces: Vec<Face>,
    pub face_labels: Vec<FaceLabel>,
    /// By group, for those below the dimension of faces.
    pub marks: BTreeMap<usize, Mark>,
}

/// A group of points, or of curves in a solid.
#[derive(Default)]
pub(super) struct Mark {
    /// The vertex entities on it, ascending.
    pub vertices: Vec<u32>,
    /// Its length, or its number of points.
    pub size: f64,
}

/// Gmsh's word for an entity of `dimension`.
pub(super) fn entity_word(dimension: usize) -> &'static str {
    ["point", "curve", "surface", "volume"][dimension]
}

/// Every group that is named or used, sorted by dimension and tag.
pub(super) fn collect(source: &MeshBuilder) -> Vec<Group> {
    let named = source.group_names.iter().filter(|(_, name)| !name.trim().is_empty());
    let mut names: BTreeMap<_, _> = named.map(|(&key, name)| (key, Some(name.as_str()))).collect();
    for block in &source.blocks {
        for &tag in &block.groups {
            names.entry((block.dimension(), tag)).or_default();
        }
    }
    let mut uses = HashMap::new();
    for (&(dimension, _), &name) in &names {
        *uses.entry((dimension, name)).or_insert(0) += 1;
    }
    let group = |(&(dimension, tag), &name): (&(usize, i32), &Option<&str>)| {
        let own = name.filter(|&own| own != "all" && uses[&(dimension, name)] == 1);
        let mut number = tag.to_string();
        while uses.contains_key(&(dimension, Some(&number))) {
            number.insert(0, '#');
        }
        let key = own.map_or(number, String::from);
        Group { dimension, tag, name: name.map(String::from), key, elements: 0 }
    };
    names.iter().map(group).collect()
}

/// The indices, ascending, of the groups of `dimension` that have `tags`.
pub(super) fn indices(groups: &[Group], dimension: usize, tags: &[i32]) -> Vec<usize> {
    let index = |&tag| groups.partition_point(|g| (g.dimension, g.tag) < (dimension, tag));
    let mut indices: Vec<_> = tags.iter().map(index).collect();
    indices.sort_unstable();
    indices.dedup();
    indices
}

/// The groups of `dimension` that `name` stands for, by the strictest rule that finds any.
fn matches(groups: &[Group], name: &str, dimension: usize) -> Vec<usize> {
    let loose = |name: &str| name.trim().to_lowercase();
    let rules: [&dyn Fn(&Group) -> bool; 4] = [
        &|group| group.key == name,
        &|group| group.name.as_deref() == Some(name),
        &|group| group.name.as_deref().is_some_and(|own| loose(own) == loose(name)),
        &|group| name.trim().parse() == Ok(group.tag),
    ];
    let found = rules.iter().map(|rule| {
        (0..groups.len())
            .filter(|&k| groups[k].dimension == dimension && rule(&groups[k]))
            .collect()
    });
    found.into_iter().find(|found: &Vec<_>| !found.is_empty()).unwrap_or_default()
}

fn list<'a>(groups: impl Iterator<Item = &'a Group>) -> String {
    const SHOWN: usize = 40;
    let titles: Vec<_> = groups.map(Group::title).collect();
    match titles.len().checked_sub(SHOWN + 1) {
        Some(more) => format!("{} and {} more", titles[..SHOWN].join(", "), more + 1),
        None => titles.join(", "),
    }
}

impl Mesh {
    /// The physical groups, sorted by dimension and tag.
    pub fn groups(&self) -> &[Group] {
        &self.labels.groups
    }

    /// The index of the group of `dimension` that has `name`, exactly or else apart from case and
    /// outer spaces, or that has it as its number. The error says why there is none.
    pub fn find_group(&self, name: &str, dimension: usize) -> Result<usize, String> {
        let (groups, word) = (self.groups(), entity_word(dimension));
        match matches(groups, name, dimension)[..] {
            [index] if groups[index].elements > 0 => Ok(index),
            [index] => Err(format!(
                "the physical {word} {} has no elements on the cells of {}; in Gmsh, check that \
                 it lists {word}s that were meshed, and that no later operation renumbered them. \
                 Also, {LOST_GROUPS}",
                groups[index].title(),
                self.name
            )),
            [] => Err(self.explain_missing_group(name, dimension)),
            ref several => Err(format!(
                "\"{name}\" could be any of the physical {word}s {}; give the number of one",
                list(several.iter().map(|&index| &groups[index]))
            )),
        }
    }

    fn explain_missing_group(&self, name: &str, dimension: usize) -> String {
        let (groups, word) = (self.groups(), entity_word(dimension));
        let of_dimension = |dimension| groups.iter().filter(move |g| g.dimension == dimension);
        let mut cause = format!("{} has no physical {word} \"{name}\"", self.name);
        let names = of_dimension(dimension).filter_map(|group| group.name.as_deref());
        if let Some(other) = (0..4).find(|&other| !matches(groups, name, other).is_empty()) {
            let other_word = entity_word(other);
            cause += &format!(": that is a {other_word}, of dimension {other}, not {dimension}");
        } else if let Some(nearest) = spelling::nearest(name, names) {
            cause += &format!(" (did you mean \"{nearest}\"?)");
        }
        if groups.is_empty() {
            return cause + "; it has no physical groups at all, so add them in Gmsh";
        }
        let others = (0..4).rev().filter(|&other| other != dimension);
        for dimension in [dimension].into_iter().chain(others) {
            if of_dimension(dimension).next().is_some() {
                let titles = list(of_dimension(dimension));
                cause += &format!("; its {}s are {titles}", entity_word(dimension));
            }
        }
        cause
    }

    /// The index of `cell`'s label in [`cell_labels`](Self::cell_labels).
    pub fn cell_label(&self, cell: usize) -> usize {
        self.file_cell(cell).label as usize
    }

    /// Each combination of groups that some cell has.
    pub fn cell_labels(&self) -> &[CellLabel] {
        &self.labels.cells
    }

    /// Every side of a cell that is on the boundary or in a group, sorted by cell and side. An
    /// interior or joined face is listed from both sides, each with the groups of both.
    pub fn faces(&self) -> &[Face] {
        &self.labels.faces
    }

    /// Each combination of groups and position that some face has.
    pub fn face_labels(&self) -> &[FaceLabel] {
        &self.labels.face_labels
    }

    /// Has bit `c` set if corner `c` of `cell` lies on `group`, which is one of points, or of
    /// curves in a solid. It is 0 for other groups.
    pub fn touches(&self, cell: usize, group: usize) -> u8 {
        let Some(mark) = self.labels.marks.get(&group) else { return 0 };
        let entities = self.entities(cell);
        let bit = |corner: usize| {
            let slot = 2 * (corner & 1) + 3 * (corner & 2) + 18 * (corner >> 2);
            u8::from(mark.vertices.binary_search(&entities[slot]).is_ok()) << corner
        };
        (0..1 << self.dimension).map(bit).sum()
    }
}
