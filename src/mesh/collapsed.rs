//! Elements that repeat a node to stand for a simpler shape, as converted meshes often have.

use rayon::prelude::*;

use super::builder::Block;
use super::{ElementType, Shape};

pub(super) fn has_repeats(vertices: &[u32]) -> bool {
    (1..vertices.len()).any(|k| vertices[..k].contains(&vertices[k]))
}

/// Moves each collapsed first-order element of `blocks` to a block of the shape that it has.
pub(super) fn simplify(blocks: &mut Vec<Block>) {
    for index in 0..blocks.len() {
        let block = &blocks[index];
        let elements = block.nodes.par_chunks_exact(block.element.node_count());
        if block.element.order() > 1 || !elements.any(has_repeats) {
            continue;
        }
        let empty = |shape| Block::new(ElementType::linear(shape), block.groups.clone());
        let (given, mut by_shape) = (block.element.shape(), Shape::ALL.map(empty));
        for (nodes, &number) in block.elements().zip(&block.numbers) {
            let simpler = has_repeats(nodes).then(|| simpler(given, nodes)).flatten();
            let (shape, nodes) = simpler.unwrap_or_else(|| (given, nodes.to_vec()));
            by_shape[shape as usize].numbers.push(number);
            by_shape[shape as usize].nodes.extend(nodes);
        }
        std::mem::swap(&mut blocks[index], &mut by_shape[given as usize]);
        blocks.extend(by_shape.into_iter().filter(|block| block.element.shape() != given));
    }
}

/// The shape of the same dimension, if any, that has the faces that are left.
fn simpler(shape: Shape, nodes: &[u32]) -> Option<(Shape, Vec<u32>)> {
    if shape == Shape::Quadrilateral {
        let ring = ring(nodes, &[0, 1, 2, 3]);
        return (ring.len() == 3).then_some((Shape::Triangle, ring));
    }
    let left = faces(shape, nodes);
    let beside = |base: &[u32], from: u32| {
        let mut edges = left.iter().flat_map(|face| face.iter().zip(face.iter().cycle().skip(1)));
        edges.find(|&(&a, b)| a == from && !base.contains(b)).map(|(_, &b)| b)
    };
    [(Shape::Tetrahedron, 3), (Shape::Pyramid, 4), (Shape::Prism, 3)].into_iter().find_map(
        |(shape, n)| {
            // Faces run anticlockwise from outside, and a base from inside.
            let base: Vec<_> =
                left.iter().find(|face| face.len() == n)?.iter().rev().copied().collect();
            let above = base[..shape.vertex_count() - n].iter().map(|&from| beside(&base, from));
            let nodes: Vec<_> =
                base.iter().copied().map(Some).chain(above).collect::<Option<_>>()?;
            (faces(shape, &nodes) == left).then_some((shape, nodes))
        },
    )
}

/// The nodes around a face, without repeats, from the lowest.
fn ring(nodes: &[u32], corners: &[usize]) -> Vec<u32> {
    let steps = corners.iter().zip(corners.iter().cycle().skip(1));
    let mut ring: Vec<_> =
        steps.filter(|&(&a, &b)| nodes[a] != nodes[b]).map(|(&a, _)| nodes[a]).collect();
    let lowest = (0..ring.len()).min_by_key(|&k| ring[k]).unwrap_or(0);
    ring.rotate_left(lowest);
    ring
}

/// The faces that still have an area, sorted.
fn faces(shape: Shape, nodes: &[u32]) -> Vec<Vec<u32>> {
    let rings = shape.faces().iter().map(|face| ring(nodes, face));
    let mut faces: Vec<_> = rings.filter(|ring| ring.len() > 2).collect();
    faces.sort_unstable();
    faces
}
