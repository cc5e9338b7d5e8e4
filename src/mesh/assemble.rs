//! The steps from a mesh as it is given to a [`Mesh`].

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::builder::{Block, MeshBuilder};
use super::geometry::Geometry;
use super::groups::{self, CellLabel, Labels};
use super::pieces::{Pieces, Sets, find_bodies};
use super::placement::{Placement, place_nodes};
use super::topology::{MAX_PIECES, Part, Topology};
use super::validity::{self, CellNodes};
use super::{
    FileCell, Mesh, Point, ReadOptions, Refusal, Vector, collapsed, contact, hilbert, periodic,
    place,
};
use crate::{Error, Result};

/// Stands for the vertex at a node that is no cell's vertex.
const NO_VERTEX: u32 = u32::MAX;

pub(super) fn assemble(mut source: MeshBuilder, options: &ReadOptions) -> Result<Mesh> {
    let name = std::mem::take(&mut source.name);
    let refuse = |cause: Refusal| Error::input(&name, cause);
    collapsed::simplify(&mut source.blocks);
    source.blocks.retain(|block| !block.numbers.is_empty());
    let dimension = source.blocks.iter().map(Block::dimension).max().unwrap_or(0);
    if dimension == 0 {
        return Err(refuse(
            "there are no cells. In Gmsh, generate the mesh before saving it (`gmsh -2` or `gmsh \
             -3`), and if there are physical groups, put the surfaces or volumes in one"
                .into(),
        ));
    }
    let blocks: Vec<_> = source.blocks.iter().filter(|b| b.dimension() == dimension).collect();
    let mut used = vec![false; source.nodes.len()];
    blocks.iter().flat_map(|block| &block.nodes).for_each(|&node| used[node as usize] = true);
    let placement = place_nodes(&mut source.nodes, &used, dimension, options).map_err(refuse)?;
    let Placement { axes, bounding_box } = placement;

    let mut labels = Labels { groups: groups::collect(&source), ..Labels::default() };
    let curve = hilbert::Curve::new(dimension, &axes, bounding_box);
    let (mut cells, lists) = sort_cells(&blocks, &source.nodes, &curve, &mut labels);
    let (points, vertices) = number_vertices(&mut cells, &source.nodes);
    let vertex_of = |node: u32| Some(vertices[node as usize]).filter(|&v| v != NO_VERTEX);
    let nodes = CellNodes::new(lists, &source.nodes, blocks.iter().map(|block| block.element));
    validity::check(&mut cells, &nodes, &points, &axes).map_err(refuse)?;

    let links = if options.periodic { &source.links[..] } else { &[] };
    let size = (Vector::from(bounding_box[1]) - Vector::from(bounding_box[0])).amax();
    let matches =
        periodic::match_vertices(links, dimension, vertex_of, &points, options.scale, size);
    let matches = matches.map_err(refuse)?;
    let images: Vec<_> = matches.iter().flat_map(|m| m.originals.clone()).collect();
    let mut body_count = find_bodies(&mut cells, Sets::new(points.len(), &images));
    let pieces = Pieces::new(&cells, body_count, &points, Sets::new(points.len(), &images));
    if pieces.list.len() > MAX_PIECES {
        return Err(Error::TooLarge(format!(
            "{name} has {} cells, and the limit is {MAX_PIECES}; refine a coarser mesh instead",
            pieces.list.len()
        )));
    }
    let mut warnings = source.warnings.clone();
    warnings.extend(growth_warning(&pieces, &cells));

    let mut topology = Topology::new(&pieces, points.len())
        .map_err(|sides| refuse(overlap(sides, &pieces, &cells, &points)))?;
    contact::check_faces(&cells, &points, &topology).map_err(refuse)?;
    let mut joins = periodic::Joins::default();
    if options.periodic {
        joins = periodic::join(&mut topology, &matches, &points, &mut warnings).map_err(refuse)?;
        body_count = find_bodies(&mut cells, Sets::new(points.len(), &joins.vertices));
    }

    let geometry = Geometry::new(&pieces, &cells, &nodes, points, &axes);
    drop(nodes);
    let mut mesh = Mesh {
        build_time: Default::default(),
        name,
        dimension,
        axisymmetric: options.axisymmetric,
        axes,
        bounding_box,
        warnings,
        file_cells: cells,
        geometry,
        vertex_entities: Vec::new(),
        entity_count: topology.entity_count,
        entities: Vec::new(),
        orientations: Vec::new(),
        body_count,
        labels,
    };
    mesh.label_parts(&source, vertex_of, &topology, &joins.sides);
    mesh.warn_of_contact(&topology);
    mesh.vertex_entities = std::mem::take(&mut topology.vertex_entities);
    drop((source, vertices));
    (mesh.entities, mesh.orientations) = topology.into_cells(dimension);
    Ok(mesh)
}

/// The cells in order along `curve`, with their nodes. Their vertices are still indices of nodes.
fn sort_cells<'a>(
    blocks: &[&'a Block],
    nodes: &[Point],
    curve: &hilbert::Curve,
    labels: &mut Labels,
) -> (Vec<FileCell>, Vec<&'a [u32]>) {
    let groups_of =
        |block: &&Block| groups::indices(&labels.groups, block.dimension(), &block.groups);
    let block_groups: Vec<_> = blocks.iter().map(groups_of).collect();
    let distinct: BTreeSet<_> = block_groups.iter().collect();
    labels.cells =
        distinct.into_iter().map(|groups| CellLabel { groups: groups.clone() }).collect();
    let label_of = |groups| labels.cells.partition_point(|label| &label.groups < groups) as u32;
    let block_labels: Vec<_> = block_groups.iter().map(label_of).collect();
    for (block, groups) in blocks.iter().zip(&block_groups) {
        groups.iter().for_each(|&group| labels.groups[group].elements += block.numbers.len());
    }

    let cell = |block: u32, index: u32| {
        let Block { element, numbers, nodes, .. } = blocks[block as usize];
        let nodes = &nodes[index as usize * element.node_count()..][..element.node_count()];
        let (mut vertices, count) = ([0; 8], element.shape().vertex_count());
        vertices[..count].copy_from_slice(&nodes[..count]);
        let cell = FileCell {
            number: numbers[index as usize],
            vertices,
            label: block_labels[block as usize],
            body: 0,
            evenness: 1.0,
            element: *element,
            mirrored: false,
            bent: false,
        };
        (cell, nodes)
    };
    let mut order = Vec::with_capacity(blocks.iter().map(|block| block.numbers.len()).sum());
    for (block, given) in (0..).zip(blocks) {
        let count = given.element.shape().vertex_count();
        let elements = given.nodes.par_chunks_exact(given.element.node_count());
        order.par_extend(elements.enumerate().map(|(index, own)| {
            let sum: Vector = own[..count].iter().map(|&n| Vector::from(nodes[n as usize])).sum();
            (curve.key(sum / count as f64), block, index as u32)
        }));
    }
    order.par_sort_unstable();
    order.into_par_iter().map(|(_, block, index)| cell(block, index)).unzip()
}

/// Numbers the vertices as the cells first meet them. Returns their positions, and the vertex at
/// each node.
fn number_vertices(cells: &mut [FileCell], nodes: &[Point]) -> (Vec<Point>, Vec<u32>) {
    let (mut points, mut vertices) = (Vec::new(), vec![NO_VERTEX; nodes.len()]);
    for cell in cells {
        for corner in &mut cell.vertices[..cell.element.shape().vertex_count()] {
            let node = *corner as usize;
            if vertices[node] == NO_VERTEX {
                vertices[node] = points.len() as u32;
                points.push(nodes[node]);
            }
            *corner = vertices[node];
        }
    }
    (points, vertices)
}

fn overlap(sides: [Part; 2], pieces: &Pieces, cells: &[FileCell], points: &[Point]) -> Refusal {
    let [a, b] = sides.map(|side| cells[pieces.list[side.piece].cell as usize].number);
    let ring = pieces.ring(sides[0].piece, sides[0].part);
    let sum: Vector = ring.iter().map(|&vertex| Vector::from(points[vertex as usize])).sum();
    format!(
        "elements {} and {} overlap: they lie on the same side of the face that they share, at {}. \
         In Gmsh, look for a surface or volume that is defined twice or lacks a hole, and use \
         BooleanFragments or `Coherence;`; if the mesh is folded there, use smaller cells",
        a.min(b),
        a.max(b),
        place(sum / ring.len() as f64)
    )
}

fn growth_warning(pieces: &Pieces, cells: &[FileCell]) -> Option<String> {
    pieces.forms.iter().any(|form| form.is_split()).then(|| {
        format!(
            "the mesh has pyramids, so the cells of their bodies were split into tetrahedra before \
             they were cut: its {} cells became {} hexahedra, with that many more unknowns. A mesh \
             without pyramids is cheaper",
            cells.len(),
            pieces.cell_count()
        )
    })
}
