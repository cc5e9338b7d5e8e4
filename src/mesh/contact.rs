//! Finds cells that meet without sharing a whole side, through which nothing would flow.

use rayon::prelude::*;
use rstar::primitives::GeomWithData;
use rstar::{AABB, RTree};

use super::topology::{Part, Topology};
use super::{FileCell, Mesh, Point, Refusal, Vector, place};

/// A vertex this near to a cell, relative to the cell's thickness, touches it.
const NEARNESS: f64 = 1e-6;

/// Refuses a quadrilateral face that has triangles on its other side.
pub(super) fn check_faces(
    cells: &[FileCell],
    points: &[Point],
    topology: &Topology,
) -> Result<(), Refusal> {
    let mut exposed: Vec<_> =
        topology.boundary.iter().map(|side| topology.pieces.list[side.piece].cell).collect();
    exposed.dedup();
    let faces = |size: usize| {
        exposed.iter().map(|&cell| &cells[cell as usize]).flat_map(move |cell| {
            let faces = cell.element.shape().faces().iter();
            faces.filter(move |face| face.len() == size).map(move |&face| (cell, face))
        })
    };
    let triple = |cell: &FileCell, face: &[usize], from: usize| {
        let mut triple = [0, 1, 2].map(|k| cell.vertices[face[(from + k) % face.len()]]);
        triple.sort_unstable();
        triple
    };
    if faces(4).next().is_none() {
        return Ok(());
    }
    let mut triangles: Vec<_> = faces(3).map(|(c, face)| (triple(c, face, 0), c.number)).collect();
    triangles.par_sort_unstable();
    for (cell, face) in faces(4) {
        for corners in (0..4).map(|from| triple(cell, face, from)) {
            if let Ok(found) = triangles.binary_search_by_key(&corners, |triangle| triangle.0) {
                return Err(format!(
                    "a quadrilateral face of element {} meets a triangle of element {} at {}, so \
                     the mesh does not conform. Gmsh puts pyramids between them if the surface is \
                     recombined and the unstructured volume is not; otherwise leave out Recombine",
                    cell.number,
                    triangles[found].1,
                    place(points[corners[0] as usize])
                ));
            }
        }
    }
    Ok(())
}

/// A vertex on the boundary, with one of its file cells.
type Exposed = GeomWithData<Point, (u32, u32)>;

impl Mesh {
    /// Warns of a boundary vertex that lies on or in a cell of another body, or that hangs in the
    /// middle of a side of its own body. Vertices of one body that coincide are a crack.
    pub(super) fn warn_of_contact(&mut self, topology: &Topology) {
        let (pieces, points) = (topology.pieces, &self.geometry.points);
        let mut owners = vec![None; points.len()];
        for &Part { piece, part } in &topology.boundary {
            for &vertex in pieces.ring(piece, part).iter() {
                owners[vertex as usize] = Some(pieces.list[piece].cell);
            }
        }
        let owners = owners.into_iter().zip(0..).filter_map(|(cell, vertex)| Some((vertex, cell?)));
        let tree =
            RTree::bulk_load(owners.map(|at| Exposed::new(points[at.0 as usize], at)).collect());
        let mut suspects: Vec<_> = match self.body_count {
            1 => topology.boundary.iter().map(|side| side.piece).collect(),
            _ => (0..pieces.list.len()).collect(),
        };
        suspects.dedup();
        let search = |&piece: &usize| self.contact(topology, piece, &tree);
        let mut contacts: Vec<_> = suspects.par_iter().filter_map(search).collect();
        contacts.sort_by_key(|(cell, other, _)| cell.body == other.body);
        let Some(&(cell, other, point)) = contacts.first() else { return };
        let what = match cell.body == other.body {
            true => "cells meet without matching",
            false => "bodies touch or overlap without sharing nodes",
        };
        self.warnings.push(format!(
            "{what}, as elements {} and {} do at {}, so nothing flows between them there. To join \
             them, add `Coherence;` or BooleanFragments in Gmsh before meshing",
            cell.number,
            other.number,
            place(point)
        ));
    }

    fn contact(
        &self,
        topology: &Topology,
        piece: usize,
        tree: &RTree<Exposed>,
    ) -> Option<(&FileCell, &FileCell, Point)> {
        let (pieces, pattern) = (topology.pieces, topology.pieces.pattern(piece));
        let cell = &self.file_cells[pieces.list[piece].cell as usize];
        let at = |&vertex: &u32| Vector::from(self.geometry.points[vertex as usize]);
        let corners = || pieces.list[piece].vertices[..pattern.shape.vertex_count()].iter().map(at);
        let (low, high) =
            (corners().reduce(|a, b| a.inf(&b))?, corners().reduce(|a, b| a.sup(&b))?);
        let round_off = 16.0 * f64::EPSILON * low.amax();
        let margin = NEARNESS * (high - low).amax() + round_off;
        let around =
            AABB::from_corners(low.add_scalar(-margin).into(), high.add_scalar(margin).into());

        // Each side as a point on it, its outward normal and its tolerance.
        let planes = std::cell::LazyCell::new(|| {
            let centre = corners().sum::<Vector>() / pattern.shape.vertex_count() as f64;
            let plane = |part: usize| {
                let ring: Vec<_> = pieces.ring(piece, part).iter().map(at).collect();
                let middle = ring.iter().sum::<Vector>() / ring.len() as f64;
                let normal = match ring[..] {
                    [a, b] => (b - a).cross(&Vector::from(self.axes[2])),
                    [a, b, c] => (b - a).cross(&(c - a)),
                    [a, b, c, d] => (c - a).cross(&(d - b)),
                    _ => middle - centre,
                };
                let normal = normal.normalize();
                (part, middle, normal, NEARNESS * normal.dot(&(middle - centre)).abs() + round_off)
            };
            pattern.sides.clone().map(plane).collect::<Vec<_>>()
        });
        let touching = |found: &&Exposed| {
            let (point, (vertex, other)) = (Vector::from(*found.geom()), found.data);
            if cell.vertices().contains(&vertex) {
                return false;
            }
            let is_foreign = self.file_cells[other as usize].body != cell.body;
            if corners().any(|corner| (corner - point).amax() <= margin) {
                let nearest = planes.iter().map(|plane| plane.3).fold(f64::INFINITY, f64::min);
                return is_foreign && corners().any(|corner| (corner - point).amax() <= nearest);
            }
            let heights = || {
                planes
                    .iter()
                    .map(|&(part, on, normal, near)| (part, normal.dot(&(point - on)) / near))
            };
            let is_open = |part| topology.boundary.binary_search(&Part { piece, part }).is_ok();
            !cell.bent
                && heights().all(|(_, height)| height <= 1.0)
                && (is_foreign || heights().any(|(part, height)| height >= -1.0 && is_open(part)))
        };
        let found = tree.locate_in_envelope(around).find(touching)?;
        Some((cell, &self.file_cells[found.data.1 as usize], *found.geom()))
    }
}
