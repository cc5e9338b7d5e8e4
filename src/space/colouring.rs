//! Colours blocks of leaves so that no two of one colour share an unknown.

use rayon::prelude::*;

use super::Space;
use super::numbering::set_bits;
use crate::device::exclusive_scan_in_place;
use crate::mesh::slots;

/// The blocks of a space, sorted by stage and colour. Each stage has colours of its own.
pub(crate) struct Colouring {
    blocks: Vec<u32>,
    starts: Vec<u32>,
}

impl Colouring {
    /// Greedy, in space-filling order. Blocks that share an unknown share a vertex, so only
    /// vertices that are not private are looked at.
    pub(super) fn new(space: &Space) -> Self {
        let (corners, private_end) = (1 << space.mesh().dimension(), space.shared().start);
        let vertices_of = |leaf| {
            let source = space.layout.sources(&space.forest, leaf);
            move |corner| space.vertex_dof(source(slots::of_corner(corner)).0 as u32) as usize
        };
        let exposed_corners = |leaf| {
            let vertex = vertices_of(leaf);
            (0..corners).map(|corner| u8::from(vertex(corner) >= private_end) << corner).sum()
        };
        let leaves = (0..space.forest.cell_count()).into_par_iter().with_min_len(1 << 10);
        let exposed: &Vec<u8> = &leaves.map(exposed_corners).collect();
        let vertices = |block: u32| {
            let leaves = space.leaves_of(block as usize..block as usize + 1);
            let leaves = leaves.filter(|&leaf| exposed[leaf] != 0);
            let dofs =
                leaves.flat_map(|leaf| set_bits(exposed[leaf].into()).map(vertices_of(leaf)));
            dofs.map(|dof| dof - private_end)
        };
        let mut colours = vec![0; space.block_count()];
        let mut waiting: Vec<u32> = (0..space.block_count() as u32).collect();
        let mut first_colour = 0;
        // A bit per colour makes each round offer 32 of them; few meshes need a second.
        while !waiting.is_empty() {
            let mut taken = vec![0u32; space.dofs() - private_end];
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
