//! The sections of MSH 2.2, where each element names its own group.

use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;

use super::cursor::Parsed;
use super::{Reader, group_tag};
use crate::mesh::builder::Block;
use crate::mesh::groups::LOST_GROUPS;

impl Reader<'_> {
    /// The count that opens a section is text, even in a binary file.
    fn opening_count(&mut self, numbers: usize) -> Parsed<usize> {
        self.cursor.binary = false;
        let count = self.cursor.count(numbers)?;
        if self.binary {
            self.cursor.line();
            self.cursor.binary = true;
        }
        Ok(count)
    }

    pub(super) fn nodes_2(&mut self, parametric: bool) -> Parsed<()> {
        for _ in 0..self.opening_count(4)? {
            self.tags.list.push(self.cursor.size()?);
            self.mesh.nodes.push(self.cursor.reals()?);
            if parametric {
                let (dimension, _entity) = (self.cursor.dimension()?, self.cursor.int()?);
                // Nodes inside volumes have no parameters.
                self.cursor.skip_reals(dimension % 3)?;
            }
        }
        self.index_nodes()
    }

    pub(super) fn elements_2(&mut self) -> Parsed<()> {
        let (mut blocks, mut last) = (HashMap::new(), None);
        let mut left = self.opening_count(2)?;
        while left > 0 {
            // Binary files give the type and the number of tags once, for a run of elements.
            let mut run = None;
            let mut count = 1;
            if self.binary {
                let element = self.element_type()?;
                count = self.cursor.count(2)?;
                run = Some((element, self.cursor.count(1)?));
            }
            let too_many = || self.cursor.fault("there are more elements than were announced");
            left = left.checked_sub(count).ok_or_else(too_many)?;
            for _ in 0..count {
                let number = self.cursor.size()?;
                let (element, tag_count) = match run {
                    Some(run) => run,
                    None => (self.element_type()?, self.cursor.count(1)?),
                };
                // Tags after the group and the entity are about partitions.
                let mut tags = [0; 3];
                for k in 0..tag_count {
                    tags[k.min(2)] = self.cursor.int()?;
                }
                self.has_partitions |= tag_count > 3;
                let key @ (_, group, entity) = (element, group_tag(tags[0]), tags[1]);
                let block = match last {
                    Some((last_key, block)) if last_key == key => block,
                    _ => *blocks.entry(key).or_insert_with(|| {
                        let groups = if group == 0 { Vec::new() } else { vec![group] };
                        self.block_entities.push((element.shape().dimension(), entity));
                        self.mesh.blocks.push(Block::new(element, groups));
                        self.mesh.blocks.len() - 1
                    }),
                };
                last = Some((key, block));
                self.mesh.blocks[block].numbers.push(number);
                for _ in 0..element.node_count() {
                    let node = self.node_of(number)?;
                    self.mesh.blocks[block].nodes.push(node);
                }
            }
        }
        Ok(())
    }

    pub(super) fn periodic_2(&mut self) -> Parsed<()> {
        self.cursor.binary = false;
        for _ in 0..self.cursor.count(4)? {
            self.link(|cursor| match cursor.accept(b"Affine") {
                true => cursor.reals::<16>().map(Vec::from),
                false => Ok(Vec::new()),
            })?;
        }
        Ok(())
    }

    pub(super) fn warn_of_lost_groups(&mut self) {
        let mesh = &mut self.mesh;
        if !mesh.group_names.is_empty() && mesh.blocks.iter().all(|block| block.groups.is_empty()) {
            mesh.warnings.push(format!(
                "the physical groups are named, but no element is in one: {LOST_GROUPS}"
            ));
        }
    }

    /// An element is written once for each of its groups, under a new number each time. Ghosts
    /// are repeats too, in entities of their own. This keeps the first, with all the groups.
    pub(super) fn merge_repeats(&mut self) {
        let mut families = BTreeMap::<_, Vec<Block>>::new();
        for (block, &entity) in self.mesh.blocks.drain(..).zip(&self.block_entities) {
            let entity = (!self.has_partitions).then_some(entity);
            families.entry((entity, block.element)).or_default().push(block);
        }
        for family in families.into_values() {
            self.mesh.blocks.extend(if family.len() == 1 { family } else { merge(&family) });
        }
    }
}

/// Merges blocks of one type and entity that have one group each.
fn merge(family: &[Block]) -> Vec<Block> {
    let (element, mut listed) = (family[0].element, Vec::new());
    for block in family {
        for (nodes, &number) in block.elements().zip(&block.numbers) {
            let (mut vertices, count) = ([0; 8], element.shape().vertex_count());
            vertices[..count].copy_from_slice(&nodes[..count]);
            vertices.sort_unstable();
            listed.push((vertices, number, &block.groups, nodes));
        }
    }
    listed.par_sort_unstable();
    let mut merged = BTreeMap::new();
    for copies in listed.chunk_by(|a, b| a.0 == b.0) {
        let mut groups: Vec<i32> = copies.iter().flat_map(|copy| copy.2).copied().collect();
        groups.sort_unstable();
        let block = merged.entry(groups.clone()).or_insert_with(|| Block::new(element, groups));
        let (_, number, _, nodes) = copies[0];
        block.numbers.push(number);
        block.nodes.extend(nodes);
    }
    merged.into_values().collect()
}
