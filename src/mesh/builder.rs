//! A mesh as it is given, by a file or a program, before anything is checked.

use std::collections::BTreeMap;
use std::time::Instant;

use super::{ElementType, Mesh, Point, ReadOptions, Shape};
use crate::{Error, Result};

/// Collects nodes, elements and groups, and makes a [`Mesh`] of them as if they came from a file.
///
/// ```
/// use fem_solve::mesh::{ElementType, Mesh, ReadOptions, Shape};
///
/// let mut builder = Mesh::builder("wedge");
/// let [a, b, c] = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]].map(|p| builder.node(p));
/// builder.element(ElementType::linear(Shape::Triangle), &[a, b, c], &["steel"]);
/// builder.element(ElementType::linear(Shape::Line), &[a, b], &["hot"]);
/// let mesh = builder.build(&ReadOptions::default())?;
/// assert_eq!(mesh.cell_count(), 3);
/// # Ok::<(), fem_solve::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct MeshBuilder {
    pub(super) name: String,
    pub(super) nodes: Vec<Point>,
    pub(super) blocks: Vec<Block>,
    /// By dimension and tag.
    pub(super) group_names: BTreeMap<(usize, i32), String>,
    pub(super) links: Vec<Link>,
    pub(super) warnings: Vec<String>,
    /// The first misuse, which `build` reports.
    fault: Option<String>,
}

/// Elements of one type that belong to the same groups.
#[derive(Clone, Debug)]
pub(super) struct Block {
    pub element: ElementType,
    /// Tags of groups of the elements' dimension.
    pub groups: Vec<i32>,
    pub numbers: Vec<u64>,
    /// Indices of nodes, element after element.
    pub nodes: Vec<u32>,
}

impl Block {
    pub fn new(element: ElementType, groups: Vec<i32>) -> Self {
        Self { element, groups, numbers: Vec::new(), nodes: Vec::new() }
    }

    pub fn dimension(&self) -> usize {
        self.element.shape().dimension()
    }

    /// The nodes of each element.
    pub fn elements(&self) -> std::slice::ChunksExact<'_, u32> {
        self.nodes.chunks_exact(self.element.node_count())
    }
}

/// A part of the boundary that is a periodic copy of another.
#[derive(Clone, Debug, Default)]
pub(super) struct Link {
    /// What messages call the copy.
    pub name: String,
    /// The copy's dimension, where the file states it.
    pub dimension: Option<usize>,
    /// Nodes of the copy, each with its original.
    pub pairs: Vec<(u32, u32)>,
    /// Further nodes that are known to lie on the copy.
    pub members: Vec<u32>,
    /// Takes the original to the copy, in unscaled coordinates.
    pub transform: Option<nalgebra::Matrix4<f64>>,
}

impl MeshBuilder {
    pub(super) fn new(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    /// Adds a node and returns its index.
    pub fn node(&mut self, point: Point) -> usize {
        self.nodes.push(point);
        self.nodes.len() - 1
    }

    /// Adds an element that belongs to the named `groups`. Its `nodes` are in Gmsh's order, which
    /// [`ElementType::reference_nodes`] gives. Elements are numbered from 1. Those of the highest
    /// dimension become cells, and the others mark faces, curves and points.
    pub fn element(&mut self, element: ElementType, nodes: &[usize], groups: &[&str]) {
        let last = self.blocks.last().and_then(|block| block.numbers.last());
        let number = last.map_or(1, |number| number + 1);
        if nodes.len() != element.node_count() || nodes.iter().any(|&n| n >= self.nodes.len()) {
            let fault = format!("element {number} is a {element}, but has the nodes {nodes:?}");
            self.fault.get_or_insert(fault);
            return;
        }
        let dimension = element.shape().dimension();
        let groups: Vec<_> = groups.iter().map(|name| self.group_tag(dimension, name)).collect();
        let nodes = nodes.iter().map(|&node| node as u32);
        match self.blocks.last_mut() {
            Some(block) if block.element == element && block.groups == groups => {
                block.numbers.push(number);
                block.nodes.extend(nodes);
            }
            _ => self.blocks.push(Block {
                element,
                groups,
                numbers: vec![number],
                nodes: nodes.collect(),
            }),
        }
    }

    /// Declares one side a periodic copy of another, by the `(copy, original)` pairs of their
    /// vertices. Call it once for each direction, and build with [`ReadOptions::periodic`].
    pub fn periodic(&mut self, pairs: impl IntoIterator<Item = (usize, usize)>) {
        let name = format!("periodic side {}", self.links.len() + 1);
        let pairs: Vec<_> = pairs.into_iter().collect();
        if pairs.iter().any(|&(copy, original)| copy.max(original) >= self.nodes.len()) {
            self.fault.get_or_insert(format!("{name} has a node that was not added"));
        }
        let pairs = pairs.iter().map(|&(copy, original)| (copy as u32, original as u32)).collect();
        self.links.push(Link { name, pairs, ..Link::default() });
    }

    /// Checks the mesh, cuts it into tensor cells and finds its topology.
    pub fn build(self, options: &ReadOptions) -> Result<Mesh> {
        if let Some(fault) = &self.fault {
            return Err(Error::input(&self.name, fault));
        }
        let start = Instant::now();
        let mesh = super::assemble::assemble(self, options)?;
        Ok(Mesh { build_time: start.elapsed(), ..mesh })
    }

    /// What [`Mesh::lattice`] builds, for those who want other [`ReadOptions`]. Opposite sides are
    /// declared periodic.
    pub fn lattice(cells: &[usize], order: usize, map: impl Fn(Point) -> Point) -> Result<Self> {
        let mut builder = Self::new("lattice".into());
        let dimension = cells.len();
        if !(1..=3).contains(&dimension) || cells.contains(&0) {
            return Err(Error::input("lattice", "it needs one to three positive counts of cells"));
        }
        let element = ElementType::complete(Shape::tensor(dimension), order)
            .ok_or_else(|| Error::input("lattice", format!("no cell has the order {order}")))?;
        let cells: [usize; 3] = std::array::from_fn(|a| cells.get(a).copied().unwrap_or(0));
        let last = cells.map(|count| count * order);
        let index = |[i, j, k]: [usize; 3]| i + (last[0] + 1) * (j + (last[1] + 1) * k);
        for node in grid(last.map(|last| last + 1)) {
            builder.node(map(std::array::from_fn(|a| node[a] as f64 / last[a].max(1) as f64)));
        }

        let (offsets, side) = (element.lattice(), Shape::tensor(dimension - 1));
        for cell in grid(cells.map(|count| count.max(1))) {
            let node = |at: &[usize; 3]| index(std::array::from_fn(|a| cell[a] * order + at[a]));
            builder.element(element, &offsets.iter().map(node).collect::<Vec<_>>(), &[]);
        }
        for axis in 0..dimension {
            let mut counts = cells.map(|count| count.max(1));
            counts[axis] = 1;
            let vertices = |end: usize| {
                grid(counts).flat_map(move |cell| {
                    side.vertices().iter().map(move |&(mut at)| {
                        at[axis..].rotate_right(1);
                        at[axis] = end * cells[axis];
                        index(std::array::from_fn(|a| (cell[a] + at[a]) * order))
                    })
                })
            };
            for end in 0..2 {
                let name = format!("{}{end}", ["x", "y", "z"][axis]);
                for face in vertices(end).collect::<Vec<_>>().chunks(side.vertex_count()) {
                    builder.element(ElementType::linear(side), face, &[&name]);
                }
            }
            builder.periodic(vertices(1).zip(vertices(0)));
        }
        Ok(builder)
    }

    fn group_tag(&mut self, dimension: usize, name: &str) -> i32 {
        let mut known = self.group_names.iter();
        let known = known.find(|(key, known)| key.0 == dimension && *known == name);
        let tag = known.map_or(self.group_names.len() as i32 + 1, |(key, _)| key.1);
        self.group_names.entry((dimension, tag)).or_insert_with(|| name.into());
        tag
    }
}

/// The points of a box of integers, first axis fastest.
fn grid([nx, ny, nz]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..nx * ny * nz).map(move |k| [k % nx, k / nx % ny, k / (nx * ny)])
}
