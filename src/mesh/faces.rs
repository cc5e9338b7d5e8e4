//! Lays the file's lower-dimensional elements onto the sides, edges and vertices of the cells.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::builder::{Block, MeshBuilder};
use super::groups::{self, entity_word};
use super::interpolation::combine;
use super::patch::Patch;
use super::topology::{Part, Topology};
use super::{Face, FaceLabel, Mesh, Vector};

impl Mesh {
    /// Fills in the faces and marks. `joined` sides are no longer on the boundary.
    pub(super) fn label_parts(
        &mut self,
        source: &MeshBuilder,
        vertex_of: impl Fn(u32) -> Option<u32> + Sync,
        topology: &Topology,
        joined: &[Part],
    ) {
        let mut sides = topology.boundary.clone();
        let mut memberships = Vec::new();
        let mut strays = BTreeMap::new();
        for block in &source.blocks {
            let dimension = block.dimension();
            if dimension == self.dimension || block.groups.is_empty() {
                continue;
            }
            let find = |nodes: &[u32]| {
                let corners = &nodes[..block.element.shape().vertex_count()];
                let vertices: Option<Vec<_>> =
                    corners.iter().map(|&node| vertex_of(node)).collect();
                let mut parts = vertices.map_or(Vec::new(), |vertices| topology.find(&vertices));
                parts.truncate(if dimension + 1 == self.dimension { usize::MAX } else { 1 });
                parts
            };
            let elements = block.nodes.par_chunks_exact(block.element.node_count());
            let found: Vec<Vec<Part>> = elements.map(find).collect();
            let missing = found.iter().filter(|parts| parts.is_empty()).count();
            for group in groups::indices(&self.labels.groups, dimension, &block.groups) {
                self.labels.groups[group].elements += found.len() - missing;
                if dimension + 1 < self.dimension {
                    self.mark(group, source, block, &found, topology);
                    continue;
                }
                sides.extend(found.iter().flatten());
                memberships
                    .extend(found.iter().flatten().map(|&side| (topology.entity(side), group)));
                *strays.entry(group).or_insert(0) += missing;
            }
        }
        for mark in self.labels.marks.values_mut() {
            mark.vertices.sort_unstable();
            mark.vertices.dedup();
        }
        for (group, count) in strays.into_iter().filter(|&(_, count)| count > 0) {
            let group = &self.labels.groups[group];
            let [word, around] = [0, 1].map(|up| entity_word(group.dimension + up));
            self.warnings.push(format!(
                "{count} of the {} elements of the physical {word} {} are not sides of any cell, \
                 and are ignored. In Gmsh, make the {word} part of a saved {around}: embed it with \
                 `In`, or use BooleanFragments",
                count + group.elements,
                group.title(),
            ));
        }
        sides.par_sort_unstable();
        sides.dedup();
        memberships.par_sort_unstable();
        memberships.dedup();
        self.list_faces(&sides, &memberships, topology, joined);
    }

    /// `memberships` holds the groups of each side, by its entity.
    fn list_faces(
        &mut self,
        sides: &[Part],
        memberships: &[(u32, usize)],
        topology: &Topology,
        joined: &[Part],
    ) {
        let (mut labels, mut faces) = (BTreeMap::new(), Vec::new());
        for &side in sides {
            let entity = topology.entity(side);
            let own = memberships[memberships.partition_point(|&(e, _)| e < entity)..].iter();
            let groups = own.take_while(|&&(e, _)| e == entity).map(|&(_, group)| group).collect();
            let is_joined = joined.binary_search(&side).is_ok();
            let is_open = !is_joined && topology.boundary.binary_search(&side).is_ok();
            let first = topology.pieces.first_cells[side.piece];
            let cell_sides = || topology.pieces.pattern(side.piece).cell_sides(side.part);
            let on_axis =
                self.axisymmetric && cell_sides().all(|(c, s)| self.is_on_axis(first + c, s));
            if is_joined && Vec::is_empty(&groups) {
                continue;
            }
            let next = labels.len() as u32;
            let label = FaceLabel { groups, outer: is_open && !on_axis, on_axis };
            let label = *labels.entry(label).or_insert(next);
            let face = |(cell, side)| Face { cell: (first + cell) as u32, side: side as u8, label };
            faces.extend(cell_sides().map(face));
        }
        faces.par_sort_unstable();
        let mut labels: Vec<_> = labels.into_iter().collect();
        labels.sort_unstable_by_key(|&(_, index)| index);
        self.labels.face_labels = labels.into_iter().map(|(label, _)| label).collect();
        self.labels.faces = faces;
    }

    fn is_on_axis(&self, cell: usize, side: usize) -> bool {
        let corners = self.corners(cell);
        let width = corners.iter().map(|corner| corner[0].abs()).fold(0.0, f64::max);
        let is_on = |point: &Vector| (corners[0][0] + point.x).abs() <= 1e-12 * width;
        self.side_patch(cell, side).points.iter().all(is_on)
    }

    /// Adds the `found` elements of `block` to a group of points or curves.
    fn mark(
        &mut self,
        group: usize,
        source: &MeshBuilder,
        block: &Block,
        found: &[Vec<Part>],
        topology: &Topology,
    ) {
        let mark = self.labels.marks.entry(group).or_default();
        let (shape, order) = (block.element.shape(), block.element.order());
        let table = Patch::table(block.element);
        for (nodes, parts) in block.elements().zip(found) {
            let Some(&part) = parts.first() else { continue };
            let ends = topology.pieces.ring(part.piece, part.part);
            mark.vertices.extend(ends.iter().map(|&end| topology.vertex_entities[end as usize]));
            if topology.pieces.pattern(part.piece).is_cut {
                // The first entity that a cut part carries is its centre.
                mark.vertices.push(topology.entity(part));
            }
            let given: Vec<Vector> =
                nodes.iter().map(|&n| source.nodes[n as usize].into()).collect();
            mark.size +=
                Patch { shape, order, points: combine(&table, &given).collect() }.measure();
        }
    }
}
