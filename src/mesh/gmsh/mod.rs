//! Reads Gmsh's MSH files, versions 2.2, 4.1 and 4.2.

mod cursor;
mod entities;
mod tags;
mod version2;
mod version4;

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use cursor::{Cursor, Fault, Parsed};
use entities::{Entity, EntityId};
use tags::NodeTags;

use super::builder::{Block, Link, MeshBuilder};
use super::groups::entity_word;
use super::{ElementType, ReadOptions};
use crate::{Error, Result};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Copy, PartialEq, Eq)]
enum Version {
    Two,
    FourOne,
    FourTwo,
}

struct Reader<'a> {
    cursor: Cursor<'a>,
    version: Option<Version>,
    binary: bool,
    has_partitions: bool,
    mesh: MeshBuilder,
    tags: NodeTags,
    entities: BTreeMap<EntityId, Entity>,
    /// The entity of each of the mesh's blocks, of each of its links, and of runs of its nodes.
    block_entities: Vec<EntityId>,
    link_entities: Vec<EntityId>,
    node_entities: Vec<(EntityId, Range<u32>)>,
}

pub(super) fn read(path: &Path, options: &ReadOptions) -> Result<MeshBuilder> {
    let name = path.display().to_string();
    let bytes = load(path).map_err(|cause| Error::input(&name, cause))?;
    let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes);
    let mut reader = Reader {
        cursor: Cursor::new(bytes),
        version: None,
        binary: false,
        has_partitions: false,
        mesh: MeshBuilder::new(name.clone()),
        tags: NodeTags::default(),
        entities: BTreeMap::new(),
        block_entities: Vec::new(),
        link_entities: Vec::new(),
        node_entities: Vec::new(),
    };
    while let Some(section) = reader.cursor.next_section() {
        reader.section(section, options).map_err(|fault| {
            let Fault { at, cause } = *fault;
            let position = match reader.binary {
                true => format!("byte {at}"),
                false => format!("line {}", 1 + memchr::memchr_iter(b'\n', &bytes[..at]).count()),
            };
            let section = section[..section.len().min(40)].escape_ascii();
            Error::input(format!("{name}, {position}"), format!("in ${section}, {cause}"))
        })?;
    }
    reader.finish().map_err(|cause| Error::input(&name, cause))
}

/// The file's bytes. A file of another kind is refused by its start, however long it is.
fn load(path: &Path) -> Result<Vec<u8>, String> {
    let unreadable = |error| format!("cannot read the mesh: {error}");
    let (mut file, mut bytes) = (File::open(path).map_err(unreadable)?, Vec::new());
    file.by_ref().take(4096).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.is_empty() {
        return Err("the file is empty".into());
    }
    if memchr::memmem::find(&bytes, b"$MeshFormat").is_none() && !bytes.starts_with(b"$") {
        let command = match path.extension().and_then(|extension| extension.to_str()) {
            Some("geo" | "step" | "stp" | "brep" | "iges" | "igs") => {
                "Mesh this geometry with `gmsh -3"
            }
            _ => "If Gmsh can open it, convert it with `gmsh -save",
        };
        let path = path.display();
        return Err(format!(
            "this is not a Gmsh mesh: it does not start with $MeshFormat. \
             {command} {path} -o new.msh`"
        ));
    }
    file.read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

impl Reader<'_> {
    fn section(&mut self, name: &[u8], options: &ReadOptions) -> Parsed<()> {
        use Version::{FourOne, FourTwo, Two};
        self.cursor.binary = self.binary;
        match (name, self.version) {
            (b"MeshFormat", _) => self.format()?,
            (b"NOD" | b"NOE", None) => return Err(self.unsupported("1")),
            (b"Nodes" | b"Elements", None) => {
                return Err(self.cursor.fault("there is no $MeshFormat section before this one"));
            }
            (b"PhysicalNames", _) => self.names()?,
            (b"Nodes", Some(Two)) => self.nodes_2(false)?,
            (b"ParametricNodes", Some(Two)) => self.nodes_2(true)?,
            (b"Periodic", Some(Two)) if options.periodic => self.periodic_2()?,
            (b"Entities", Some(FourOne | FourTwo)) => self.entities(false)?,
            (b"PartitionedEntities", Some(FourOne | FourTwo)) => self.entities(true)?,
            (b"Nodes", _) => self.nodes_4()?,
            (b"Elements", _) => self.elements()?,
            (b"Periodic", Some(FourOne | FourTwo)) if options.periodic => self.periodic_4()?,
            _ => self.cursor.skip_section(name)?,
        }
        self.cursor.end_section(name)
    }

    fn format(&mut self) -> Parsed<()> {
        self.cursor.binary = false;
        let version = match self.cursor.real()? {
            2.0..3.0 => Version::Two,
            4.1 => Version::FourOne,
            4.2 => Version::FourTwo,
            other => return Err(self.unsupported(&format!("{other:?}"))),
        };
        let (binary, size) = (self.cursor.int()?, self.cursor.int()?);
        let sizes: &[i32] = if version == Version::Two { &[8] } else { &[4, 8] };
        if binary != 0 && (binary != 1 || !sizes.contains(&size)) {
            return Err(self
                .cursor
                .fault(format!("file type {binary} of data size {size} is unknown")));
        }
        (self.version, self.binary) = (Some(version), binary == 1);
        self.cursor.short_sizes = version == Version::Two || size == 4;
        if self.binary {
            self.cursor.line();
            self.cursor.big_endian ^= match self.cursor.take()? {
                [1, 0, 0, 0] => false,
                [0, 0, 0, 1] => true,
                _ => return Err(self.cursor.fault("the mark of the byte order is damaged")),
            };
        }
        Ok(())
    }

    fn unsupported(&self, version: &str) -> Box<Fault> {
        self.cursor.fault(format!(
            "MSH version {version} is not supported, only 2.2, 4.1 and 4.2. Convert it with `gmsh \
             -save -format msh41 {} -o new.msh`",
            self.mesh.name
        ))
    }

    fn names(&mut self) -> Parsed<()> {
        self.cursor.binary = false;
        for _ in 0..self.cursor.count(2)? {
            let key = (self.cursor.dimension()?, group_tag(self.cursor.int()?));
            let name = String::from_utf8_lossy(self.cursor.line());
            let unquoted = name.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
            self.mesh.group_names.insert(key, unquoted.unwrap_or(&name).into());
        }
        Ok(())
    }

    /// Each result that Gmsh appends to a file brings the mesh again, so elements that an earlier
    /// section has are dropped.
    fn elements(&mut self) -> Parsed<()> {
        let first = self.mesh.blocks.len();
        if self.version == Some(Version::Two) {
            self.elements_2()?
        } else {
            self.elements_4()?
        }
        let (earlier, later) = self.mesh.blocks.split_at_mut(first);
        let known: HashSet<_> =
            earlier.iter().flat_map(|b| b.numbers.iter().zip(b.elements())).collect();
        for block in later.iter_mut().filter(|_| !known.is_empty()) {
            let all = std::mem::replace(block, Block::new(block.element, block.groups.clone()));
            for (number, nodes) in
                all.numbers.iter().zip(all.elements()).filter(|e| !known.contains(e))
            {
                block.numbers.push(*number);
                block.nodes.extend(nodes);
            }
        }
        Ok(())
    }

    fn element_type(&mut self) -> Parsed<ElementType> {
        let number = self.cursor.int()?;
        ElementType::from_gmsh(number).ok_or_else(|| {
            self.cursor.fault(format!(
                "element type {number} is not supported: only Lagrange points, lines, triangles, \
                 quadrilaterals, tetrahedra, pyramids, prisms and hexahedra are"
            ))
        })
    }

    /// Reads a node of `element` and gives its index.
    #[inline(always)]
    fn node_of(&mut self, element: u64) -> Parsed<u32> {
        let tag = self.cursor.size()?;
        self.tags.find(tag).ok_or_else(|| {
            self.cursor.fault(format!("element {element} has node {tag}, which is not in $Nodes"))
        })
    }

    /// Makes the nodes that were read so far ready to be found by tag.
    fn index_nodes(&mut self) -> Parsed<()> {
        self.tags.index(&self.mesh.nodes).map_err(|cause| self.cursor.fault(cause))
    }

    /// Reads one periodic link. The versions differ only in how they give its transform.
    fn link(&mut self, transform: fn(&mut Cursor) -> Parsed<Vec<f64>>) -> Parsed<()> {
        let (dimension, tag) = (self.cursor.dimension()?, self.cursor.int()?);
        self.cursor.int()?;
        let entries = transform(&mut self.cursor)?;
        let pairs = self.cursor.list(|cursor| Ok((cursor.size()?, cursor.size()?)))?.into_iter();
        self.link_entities.push((dimension, tag));
        self.mesh.links.push(Link {
            name: format!("periodic {} {tag}", entity_word(dimension)),
            dimension: Some(dimension),
            pairs: pairs.filter_map(|(a, b)| self.tags.find(a).zip(self.tags.find(b))).collect(),
            members: Vec::new(),
            transform: (entries.len() == 16).then(|| nalgebra::Matrix4::from_row_slice(&entries)),
        });
        Ok(())
    }

    fn finish(mut self) -> Result<MeshBuilder, String> {
        if self.version.is_none() {
            return Err("this is not a Gmsh mesh: it has no $MeshFormat section".into());
        }
        if self.mesh.blocks.is_empty() {
            return Err(
                "there are no $Elements: the file was cut short, or saved before meshing. \
                        In Gmsh, generate the mesh (`gmsh -2` or `gmsh -3`) and save it again"
                    .into(),
            );
        }
        self.locate_links();
        match self.version {
            Some(Version::Two) => {
                self.merge_repeats();
                self.warn_of_lost_groups();
            }
            _ => self.apply_entities()?,
        }
        Ok(self.mesh)
    }
}

/// A minus sign only says that the entity was reversed when it was put in the group.
fn group_tag(tag: i32) -> i32 {
    tag.saturating_abs()
}
