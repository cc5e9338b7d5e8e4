//! Finds nodes by their tags, which may be sparse, huge or in any order.

use rayon::prelude::*;

use crate::mesh::Point;

const ABSENT: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct NodeTags {
    /// The tag of each node.
    pub list: Vec<u64>,
    lowest: u64,
    /// The node of each tag from the lowest, if tags are dense.
    table: Vec<u32>,
    /// Otherwise, the tags with their nodes, ascending.
    sorted: Vec<(u64, u32)>,
}

impl NodeTags {
    /// A tag may be listed again, as partitions do, but only for the same point.
    pub fn index(&mut self, nodes: &[Point]) -> Result<(), String> {
        if self.list.len() >= ABSENT as usize {
            return Err(format!("there are more than {ABSENT} nodes"));
        }
        self.lowest = self.list.iter().copied().min().unwrap_or(0);
        let span = self.list.iter().map(|tag| tag - self.lowest).max().unwrap_or(0);
        let tagged = self.list.iter().copied().zip(0..);
        (self.table, self.sorted) = (Vec::new(), Vec::new());
        if span < 8 * self.list.len() as u64 {
            self.table = vec![ABSENT; span as usize + 1];
            for (tag, node) in tagged {
                let entry = &mut self.table[(tag - self.lowest) as usize];
                *entry = node.min(*entry);
            }
        } else {
            self.sorted = tagged.collect();
            self.sorted.par_sort_unstable();
            self.sorted.dedup_by_key(|(tag, _)| *tag);
        }
        let differs = |&(node, &tag): &(usize, &u64)| {
            self.find(tag)
                .is_some_and(|first| first as usize != node && nodes[first as usize] != nodes[node])
        };
        match self.list.par_iter().enumerate().find_first(differs) {
            Some((_, tag)) => Err(format!("node {tag} is given twice, in different places")),
            None => Ok(()),
        }
    }

    #[inline]
    pub fn find(&self, tag: u64) -> Option<u32> {
        let offset = usize::try_from(tag.wrapping_sub(self.lowest)).ok();
        match offset.and_then(|offset| self.table.get(offset)) {
            Some(&node) => (node != ABSENT).then_some(node),
            None => {
                let found = self.sorted.binary_search_by_key(&tag, |&(tag, _)| tag);
                Some(self.sorted[found.ok()?].1)
            }
        }
    }
}
