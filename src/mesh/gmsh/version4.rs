//! The sections of MSH 4.1 and 4.2, where nodes and elements come in blocks, one per entity.

use super::Reader;
use super::cursor::{Cursor, Parsed};
use crate::mesh::builder::Block;

impl Reader<'_> {
    /// Gives the numbers of blocks and of items, and passes over the range of the tags.
    fn block_counts(&mut self, numbers: usize) -> Parsed<(usize, usize)> {
        let counts = (self.cursor.count(4)?, self.cursor.count(numbers)?);
        self.cursor.size()?;
        self.cursor.size()?;
        Ok(counts)
    }

    pub(super) fn nodes_4(&mut self) -> Parsed<()> {
        let (blocks, total) = self.block_counts(4)?;
        self.mesh.nodes.reserve(total);
        self.tags.list.reserve(total);
        for _ in 0..blocks {
            let entity @ (dimension, _) = (self.cursor.dimension()?, self.cursor.int()?);
            let parameters = if self.cursor.int()? == 0 { 0 } else { dimension };
            let (first, count) = (self.mesh.nodes.len(), self.cursor.count(4)?);
            for _ in 0..count {
                self.tags.list.push(self.cursor.size()?);
            }
            for _ in 0..count {
                self.mesh.nodes.push(self.cursor.reals()?);
                self.cursor.skip_reals(parameters)?;
            }
            self.node_entities.push((entity, first as u32..(first + count) as u32));
        }
        self.index_nodes()
    }

    pub(super) fn elements_4(&mut self) -> Parsed<()> {
        for _ in 0..self.block_counts(2)?.0 {
            let entity = (self.cursor.dimension()?, self.cursor.int()?);
            let mut block = Block::new(self.element_type()?, Vec::new());
            let node_count = block.element.node_count();
            let count = self.cursor.count(1 + node_count)?;
            block.numbers.reserve(count);
            block.nodes.reserve(count * node_count);
            for _ in 0..count {
                let number = self.cursor.size()?;
                block.numbers.push(number);
                for _ in 0..node_count {
                    block.nodes.push(self.node_of(number)?);
                }
            }
            if count > 0 && !self.entities.get(&entity).is_some_and(|entity| entity.is_ghost) {
                self.block_entities.push((block.dimension(), entity.1));
                self.mesh.blocks.push(block);
            }
        }
        Ok(())
    }

    pub(super) fn periodic_4(&mut self) -> Parsed<()> {
        (0..self.cursor.count(5)?).try_for_each(|_| self.link(|cursor| cursor.list(Cursor::real)))
    }
}
