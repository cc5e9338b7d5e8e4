//! Writes a sample mesh in each MSH format, with its tags shuffled and spread out.

use std::collections::BTreeMap;
use std::path::PathBuf;

use proptest::prelude::Rng;
use proptest::test_runner::TestRng;
use tempfile::TempDir;

use crate::shapes::{Sample, shuffle};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Text,
    LittleEndian,
    BigEndian,
}

#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub version: &'static str,
    pub encoding: Encoding,
}

impl Format {
    pub fn all() -> impl Iterator<Item = Self> {
        let encodings = [Encoding::Text, Encoding::LittleEndian, Encoding::BigEndian];
        let versions = ["2.2", "4.1", "4.2"].into_iter();
        versions.flat_map(move |version| encodings.map(|encoding| Self { version, encoding }))
    }
}

/// Saves `bytes` as `mesh.msh` in a folder that lasts as long as the first result.
pub fn save(bytes: &[u8]) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("mesh.msh");
    std::fs::write(&path, bytes).unwrap();
    (folder, path)
}

struct Writer {
    bytes: Vec<u8>,
    encoding: Encoding,
}

impl Writer {
    fn text(&mut self, text: &str) {
        self.bytes.extend(text.bytes());
    }

    fn number(&mut self, value: impl ToString, little_endian: &[u8]) {
        match self.encoding {
            Encoding::Text => self.text(&(value.to_string() + " ")),
            Encoding::LittleEndian => self.bytes.extend(little_endian),
            Encoding::BigEndian => self.bytes.extend(little_endian.iter().rev()),
        }
    }

    fn ints(&mut self, values: &[usize]) {
        values.iter().for_each(|&value| self.number(value, &(value as i32).to_le_bytes()));
    }

    fn sizes(&mut self, values: &[usize]) {
        values.iter().for_each(|&value| self.number(value, &(value as u64).to_le_bytes()));
    }

    fn reals(&mut self, values: &[f64]) {
        values.iter().for_each(|&value| self.number(value, &value.to_le_bytes()));
    }

    fn end_line(&mut self) {
        if self.encoding == Encoding::Text {
            self.text("\n");
        }
    }

    fn section(&mut self, name: &str, body: impl FnOnce(&mut Self)) {
        self.text(&format!("${name}\n"));
        body(self);
        self.text(&format!("\n$End{name}\n"));
    }
}

/// A sample with its tags, and an entity for each type of element and set of groups.
struct Tagged<'a> {
    sample: &'a Sample,
    node_tags: Vec<usize>,
    node_order: Vec<usize>,
    groups: Vec<(usize, &'static str)>,
    entities: Vec<Entity>,
}

struct Entity {
    dimension: usize,
    element_type: usize,
    groups: Vec<usize>,
    /// The number and the node tags of each element.
    elements: Vec<Vec<usize>>,
}

pub fn write(sample: &Sample, format: Format, rng: &mut TestRng) -> Vec<u8> {
    let tagged = Tagged::new(sample, if format.version == "2.2" { 1 << 16 } else { 1 << 40 }, rng);
    let mut out = Writer { bytes: Vec::new(), encoding: format.encoding };
    out.section("MeshFormat", |out| {
        let binary = format.encoding != Encoding::Text;
        out.text(&format!("{} {} 8", format.version, u8::from(binary)));
        if binary {
            out.text("\n");
            out.ints(&[1]);
        }
    });
    out.section("Comments", |out| out.text("$Nodes of no importance"));
    out.section("PhysicalNames", |out| {
        out.text(&tagged.groups.len().to_string());
        for (tag, (dimension, name)) in (1..).zip(&tagged.groups) {
            out.text(&format!("\n{dimension} {tag} \"{name}\""));
        }
    });
    match format.version {
        "2.2" => tagged.version_2(&mut out),
        version => tagged.version_4(&mut out, version == "4.2"),
    }
    out.bytes
}

impl<'a> Tagged<'a> {
    fn new(sample: &'a Sample, widest_gap: usize, rng: &mut TestRng) -> Self {
        let mut tags = |count: usize| {
            let gap = [1, 3, widest_gap][rng.next_u32() as usize % 3];
            let mut tags: Vec<_> = (1..=count).map(|k| k * gap).collect();
            shuffle(&mut tags, rng);
            tags
        };
        let (node_tags, numbers) = (tags(sample.nodes.len()), tags(sample.elements.len()));
        let mut node_order: Vec<_> = (0..sample.nodes.len()).collect();
        let mut elements: Vec<_> = sample.elements.iter().zip(numbers).collect();
        shuffle(&mut node_order, rng);
        shuffle(&mut elements, rng);
        let (mut groups, mut entities) = (Vec::new(), BTreeMap::new());
        for ((element, nodes, names), number) in elements {
            let dimension = element.shape().dimension();
            let mut tag = |&name| {
                groups
                    .iter()
                    .position(|&group| group == (dimension, name))
                    .map(|k| k + 1)
                    .unwrap_or_else(|| {
                        groups.push((dimension, name));
                        groups.len()
                    })
            };
            let entity = entities.entry((dimension, *element, names)).or_insert_with(|| Entity {
                dimension,
                element_type: element.gmsh_number() as usize,
                groups: names.iter().map(&mut tag).collect(),
                elements: Vec::new(),
            });
            entity
                .elements
                .push([number].into_iter().chain(nodes.iter().map(|&n| node_tags[n])).collect());
        }
        Self { sample, node_tags, node_order, groups, entities: entities.into_values().collect() }
    }

    fn side_dimension(&self) -> usize {
        self.entities.last().unwrap().dimension - 1
    }

    fn version_2(&self, out: &mut Writer) {
        out.section("Nodes", |out| {
            out.text(&format!("{}\n", self.node_order.len()));
            for &node in &self.node_order {
                out.ints(&[self.node_tags[node]]);
                out.reals(&self.sample.nodes[node]);
                out.end_line();
            }
        });
        out.section("Elements", |out| {
            let count: usize =
                self.entities.iter().map(|e| e.elements.len() * e.groups.len()).sum();
            out.text(&format!("{count}\n"));
            for (tag, entity) in (1..).zip(&self.entities) {
                for (element, &group) in
                    entity.elements.iter().flat_map(|e| entity.groups.iter().map(move |g| (e, g)))
                {
                    match out.encoding {
                        Encoding::Text => out.ints(&[element[0], entity.element_type, 2]),
                        _ => out.ints(&[entity.element_type, 1, 2, element[0]]),
                    }
                    out.ints(&[group, tag]);
                    out.ints(&element[1..]);
                    out.end_line();
                }
            }
        });
        out.section("Periodic", |out| {
            out.text(&self.sample.pairs.len().to_string());
            for pairs in &self.sample.pairs {
                out.text(&format!("\n{} 900 901\n{}", self.side_dimension(), pairs.len()));
                for &(copy, original) in pairs {
                    out.text(&format!("\n{} {}", self.node_tags[copy], self.node_tags[original]));
                }
            }
        });
    }

    fn version_4(&self, out: &mut Writer, lists_embedded: bool) {
        out.section("Entities", |out| {
            out.sizes(
                &[0, 1, 2, 3].map(|d| self.entities.iter().filter(|e| e.dimension == d).count()),
            );
            for (tag, entity) in (1..).zip(&self.entities) {
                out.end_line();
                out.ints(&[tag]);
                out.reals(&[0.0; 6][..if entity.dimension == 0 { 3 } else { 6 }]);
                out.sizes(&[entity.groups.len()]);
                out.ints(&entity.groups);
                if entity.dimension > 0 {
                    out.sizes(&[0, 0][..1 + usize::from(lists_embedded)]);
                }
            }
        });
        out.section("Nodes", |out| {
            let blocks = self.node_order.chunks(7);
            out.sizes(&[blocks.len(), self.node_order.len(), 1, 1 << 60]);
            for (k, block) in blocks.enumerate() {
                out.end_line();
                out.ints(&[1, 800, k % 2]);
                out.sizes(&[block.len()]);
                block.iter().for_each(|&node| out.sizes(&[self.node_tags[node]]));
                for &node in block {
                    out.end_line();
                    out.reals(&self.sample.nodes[node]);
                    out.reals(&[0.5][..k % 2]);
                }
            }
        });
        out.section("Elements", |out| {
            out.sizes(&[self.entities.len(), self.sample.elements.len(), 1, 1 << 60]);
            for (tag, entity) in (1..).zip(&self.entities) {
                out.end_line();
                out.ints(&[entity.dimension, tag, entity.element_type]);
                out.sizes(&[entity.elements.len()]);
                for element in &entity.elements {
                    out.end_line();
                    out.sizes(element);
                }
            }
        });
        out.section("Periodic", |out| {
            out.sizes(&[self.sample.pairs.len()]);
            for pairs in &self.sample.pairs {
                out.ints(&[self.side_dimension(), 900, 901]);
                out.sizes(&[0, pairs.len()]);
                pairs.iter().for_each(|&(a, b)| out.sizes(&[self.node_tags[a], self.node_tags[b]]));
            }
        });
    }
}
