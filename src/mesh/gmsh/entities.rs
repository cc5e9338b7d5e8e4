//! The points, curves, surfaces and volumes of Gmsh's model, which carry the groups in MSH 4.

use std::collections::{BTreeMap, BTreeSet};

use super::cursor::{Cursor, Parsed};
use super::{Reader, Version, group_tag};
use crate::mesh::groups::entity_word;

/// A dimension and a tag.
pub(super) type EntityId = (usize, i32);

#[derive(Default)]
pub(super) struct Entity {
    groups: Vec<i32>,
    /// The entities on its boundary or embedded in it.
    bounds: Vec<EntityId>,
    embedded: Vec<EntityId>,
    /// For a partition's share of an entity, that entity.
    parent: Option<EntityId>,
    /// Whether it holds copies of other partitions' cells.
    pub is_ghost: bool,
}

impl Reader<'_> {
    pub(super) fn entities(&mut self, partitioned: bool) -> Parsed<()> {
        let cursor = &mut self.cursor;
        let id = |cursor: &mut Cursor| Ok((cursor.dimension()?, cursor.int()?));
        let mut ghosts = Vec::new();
        if partitioned {
            let _partition_count = cursor.size()?;
            ghosts = cursor.list(|cursor| Ok((cursor.int()?, cursor.int()?)))?;
        }
        let counts = [cursor.count(5)?, cursor.count(9)?, cursor.count(9)?, cursor.count(9)?];
        for (dimension, count) in counts.into_iter().enumerate() {
            for _ in 0..count {
                let (tag, mut entity) = (cursor.int()?, Entity::default());
                if partitioned {
                    entity.parent =
                        Some((usize::try_from(cursor.int()?).unwrap_or(0), cursor.int()?));
                    cursor.list(Cursor::int)?;
                }
                cursor.skip_reals(if dimension == 0 { 3 } else { 6 })?;
                entity.groups = cursor.list(|cursor| cursor.int().map(group_tag))?;
                if dimension > 0 {
                    entity.bounds =
                        cursor.list(|c| Ok((dimension - 1, c.int()?.saturating_abs())))?;
                    if self.version == Some(Version::FourTwo) {
                        entity.embedded = cursor.list(id)?;
                    }
                }
                // A cut between partitions is written with the groups of the entity that it cuts.
                if entity.parent.is_some_and(|(parent_dimension, _)| parent_dimension > dimension) {
                    entity.groups.clear();
                }
                self.entities.insert((dimension, tag), entity);
            }
        }
        let highest = counts.iter().rposition(|&count| count > 0).unwrap_or(0);
        for (tag, _partition) in ghosts {
            self.entities.entry((highest, tag)).or_default().is_ghost = true;
        }
        Ok(())
    }

    /// The entity of the model that `id` is, or is a partition's share of.
    fn whole(&self, id: EntityId) -> EntityId {
        self.entities.get(&id).and_then(|entity| entity.parent).unwrap_or(id)
    }

    /// Gives each block its entity's groups, and looks for entities whose cells were not saved.
    pub(super) fn apply_entities(&mut self) -> Result<(), String> {
        for (block, id) in self.mesh.blocks.iter_mut().zip(&self.block_entities) {
            block.groups = self.entities.get(id).map_or(Vec::new(), |entity| entity.groups.clone());
        }
        let saved: BTreeSet<_> = self.block_entities.iter().map(|&id| self.whole(id)).collect();
        let dimension = self.block_entities.iter().map(|id| id.0).max().unwrap_or(0);
        let empty = |dimension: usize| {
            let is_empty = |id, entity: &Entity| {
                entity.parent.is_none() && !entity.is_ghost && !saved.contains(id)
            };
            let entities = self.entities.range((dimension, i32::MIN)..=(dimension, i32::MAX));
            entities.filter(|(id, entity)| is_empty(id, entity)).collect::<Vec<_>>()
        };
        let hint = |dimension: usize| {
            let group = ["Point", "Curve", "Surface", "Volume"][dimension];
            format!(
                "a Physical {group} may be missing: once there are physical groups, Gmsh saves \
                 only their elements. Add one, mesh with `gmsh -{dimension}`, and see that Gmsh \
                 reports no error"
            )
        };
        let mut hollow = empty(dimension + 1).into_iter();
        if let Some(((above, tag), _)) =
            hollow.find(|(_, e)| e.bounds.iter().any(|b| saved.contains(b)))
        {
            let word = entity_word(*above);
            return Err(format!(
                "only the boundary of {word} {tag} has cells, so {}",
                hint(*above)
            ));
        }
        let unsaved: Vec<_> =
            empty(dimension).iter().map(|((_, tag), _)| tag.to_string()).collect();
        if dimension > 1 && !unsaved.is_empty() {
            let more = if unsaved.len() > 10 { " and others" } else { "" };
            let (word, tags) =
                (entity_word(dimension), unsaved[..unsaved.len().min(10)].join(", "));
            self.mesh.warnings.push(format!(
                "there are no cells in {word} {tags}{more}, which is left out. If it is not meant \
                 as a hole, {}",
                hint(dimension)
            ));
        }
        Ok(())
    }

    /// Tells each periodic link which nodes lie on its copy, since its pairs may be incomplete.
    pub(super) fn locate_links(&mut self) {
        let mut runs = BTreeMap::<_, Vec<_>>::new();
        for (id, run) in &self.node_entities {
            runs.entry(self.whole(*id)).or_default().push(run.clone());
        }
        for (link, &copy) in self.link_entities.iter().enumerate() {
            let blocks = self.mesh.blocks.iter().zip(&self.block_entities);
            let saved = blocks.filter(|&(_, &id)| id.0 == copy.0 && self.whole(id) == copy);
            let mut members: Vec<u32> =
                saved.flat_map(|(block, _)| &block.nodes).copied().collect();
            let (mut closure, mut waiting) = (BTreeSet::new(), vec![copy]);
            while let Some(id) = waiting.pop() {
                if let Some(entity) = self.entities.get(&id).filter(|_| closure.insert(id)) {
                    waiting.extend(entity.bounds.iter().chain(&entity.embedded));
                    members.extend(runs.get(&id).into_iter().flatten().cloned().flatten());
                }
            }
            self.mesh.links[link].members = members;
        }
    }
}
