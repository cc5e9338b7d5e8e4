//! Colours blocks of leaves so that no two of one colour share an unknown.

use super::Space;
use crate::device::exclusive_scan_in_place;
use crate::mesh::slots;

/// The blocks of a space, sorted by stage and colour. Each stage has colours of its own.
pub(crate) struct Colouring {
    blocks: Vec<u32>,
    starts: Vec<u32>,
}

impl Colouring {
    /// Greedy, in space-filling order. Blocks that share an unknown share a vertex, so only
    /// vertices are looked at.
    pub(super) fn new(space: &Space) -> Self {
        let corners = 1 << space.mesh().dimension();
        let vertices = |block: u32| {
            space.leaves_of(block as usize..block as usize + 1).flat_map(move |leaf| {
                let source = space.layout.sources(&space.forest, leaf);
                (0..corners).map(move |corner| source(slots::of_corner(corner)).0)
            })
        };
        let mut colours = vec![0; space.block_count()];
        let mut waiting: Vec<u32> = (0..space.block_count() as u32).collect();
        let mut first_colour = 0;
        // A bit per colour makes each round offer 32 of them; few meshes need a second.
        while !waiting.is_empty() {
            let mut taken = vec![0u32; space.forest.trees().entity_count()];
            waiting.retain(|&block| {
                let free =
                    vertices(block).fold(0, |all, vertex| all | taken[vertex]).trailing_ones();
                if free < u32::BITS {
                    vertices(block).for_each(|vertex| taken[vertex] |= 1 << free);
                    colours[block as usize] = (first_colour + free) as usize;
                }
                free == u32::BITS
            });
            first_colour += u32::BITS;
        }

        let per_stage = colours.iter().max().map_or(0, |last| last + 1);
        colours
            .iter_mut()
            .zip(space.stages())
            .for_each(|(colour, stage)| *colour += stage as usize * per_stage);
        let mut starts = vec![0; space.stage_count() * per_stage + 1];
        colours.iter().for_each(|&colour| starts[colour] += 1);
        exclusive_scan_in_place(&mut starts[..], 0).expect("a scan on the host cannot fail");
        let (mut next, mut blocks) = (starts.clone(), vec![0; colours.len()]);
        for (block, &colour) in colours.iter().enumerate() {
            blocks[next[colour] as usize] = block as u32;
            next[colour] += 1;
        }
        Self { blocks, starts }
    }

    /// The blocks of each colour, ascending.
    pub fn colours(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        self.starts.windows(2).map(|ends| &self.blocks[ends[0] as usize..ends[1] as usize])
    }
}
