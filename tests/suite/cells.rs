//! Every cell type becomes a conforming mesh of tensor cells, with its geometry and groups.

use approx::assert_relative_eq;
use fem_solve::mesh::{CellKind, Mesh, MeshBuilder, Point, ReadOptions, Shape};

use crate::shapes::{Fill, Sample, Vector, assert_conforming, position, rng, volume};

const PERIODIC: ReadOptions = ReadOptions { scale: 1.0, periodic: true, axisymmetric: false };

fn build(sample: &Sample) -> Mesh {
    sample.builder().build(&ReadOptions::default()).unwrap()
}

/// A map of `degree` that bends every axis but the last by the later ones, so it keeps volumes.
fn shear(dimension: usize, degree: usize) -> impl Fn(Point) -> Point {
    let bend = move |t: f64| 0.2 * t.powi(degree as i32);
    move |[x, y, z]| match dimension {
        1 => [x + bend(x) - 0.2 * x, y, z],
        _ => [x + bend(y - 0.6 * z), y + bend(z), z],
    }
}

#[test]
fn every_cell_type_conforms_and_keeps_its_volume() {
    let rng = &mut rng(1);
    for fill in Fill::ALL {
        for (order, complete) in
            [(1, true), (2, true), (2, false), (3, true), (3, false), (5, true)]
        {
            // Pyramids double the order, and the checks here are slow at 10.
            let has_pyramids = [Fill::Only(Shape::Pyramid), Fill::HexesAndPyramids].contains(&fill);
            let order = if has_pyramids { order.min(4) } else { order };
            let n = if order > 2 && fill.dimension() == 3 { 1 } else { 2 };
            let map = shear(fill.dimension(), if complete { order } else { 2 });
            let mesh = build(&Sample::new(fill, n, order, complete, rng).mapped(map));
            assert_eq!(assert_conforming(&mesh, None), 1, "{fill:?} {order}");
            assert_relative_eq!(volume(&mesh), 1.0, max_relative = 1e-11);
            assert_relative_eq!(mesh.statistics().size, 1.0, max_relative = 1e-11);
            assert_eq!(mesh.body_count(), 1);
            assert!(mesh.warnings().iter().all(|warning| warning.contains("pyramids")));
        }
    }
}

#[test]
fn cutting_keeps_a_curved_boundary_exactly() {
    for fill in Fill::ALL.into_iter().filter(|fill| fill.dimension() > 1) {
        let mesh = build(&Sample::new(fill, 2, 3, true, &mut rng(2)).mapped(shear(3, 3)));
        let group = mesh.find_group("x0", fill.dimension() - 1).unwrap();
        let faces = mesh.faces().iter();
        for face in faces.filter(|face| mesh.face_labels()[face.label as usize].groups == [group]) {
            let mut at = [0.3, 0.8, 0.45];
            at[usize::from(face.side / 2)] = f64::from(face.side % 2);
            let p = position(&mesh, face.cell as usize, at);
            let y = p.y - 0.2 * p.z.powi(3);
            assert_relative_eq!(p.x, 0.2 * (y - 0.6 * p.z).powi(3), epsilon = 1e-13);
        }
    }
}

#[test]
fn pyramids_beside_warped_hexes_keep_the_volume() {
    let bump = |[x, y, z]: Point| 20.0 * x * (1.0 - x) * y * (1.0 - y) * z * (1.0 - z);
    let warp = |p: Point| [p[0] + 0.3 * bump(p), p[1] - 0.2 * bump(p), p[2] + 0.25 * bump(p)];
    for fill in [Fill::HexesAndPyramids, Fill::Only(Shape::Pyramid)] {
        for (order, complete) in [(1, true), (2, true), (2, false)] {
            let mesh = build(&Sample::new(fill, 2, order, complete, &mut rng(3)).mapped(warp));
            assert_conforming(&mesh, None);
            assert_relative_eq!(volume(&mesh), 1.0, max_relative = 1e-12);
            assert!((0..mesh.cell_count()).all(|cell| !mesh.is_nearly_flat(cell)));
            assert!(mesh.warnings()[0].contains("pyramids"));
        }
    }
}

#[test]
fn only_bodies_with_other_shapes_are_cut() {
    let counts = [2, 8 * 3, 4, 48 * 4, 48 * 8, 16 * 6, 8, 8 * 6 + 4 * 8, (7 * 6 + 6 * 2) * 4];
    for (fill, count) in Fill::ALL.into_iter().zip(counts) {
        assert_eq!(build(&Sample::new(fill, 2, 1, true, &mut rng(4))).cell_count(), count);
    }
    let mut both = Sample::new(Fill::Only(Shape::Triangle), 1, 1, true, &mut rng(4));
    let apart = Sample::new(Fill::Only(Shape::Quadrilateral), 1, 1, true, &mut rng(4));
    both.nodes.extend(apart.nodes.iter().map(|[x, y, z]| [x + 2.0, *y, *z]));
    let (element, nodes, _) = &apart.elements[0];
    both.elements.push((*element, nodes.iter().map(|node| node + 4).collect(), Vec::new()));
    let mesh = build(&both);
    assert_eq!((mesh.cell_count(), mesh.body_count()), (7, 2));
    assert_eq!(assert_conforming(&mesh, None), 2);
}

#[test]
fn groups_follow_the_cut() {
    for fill in Fill::ALL {
        let mesh = build(&Sample::new(fill, 2, 1, true, &mut rng(5)));
        let (d, sizes) = (fill.dimension(), mesh.statistics().groups);
        for (name, dimension, size) in [("body", d, 1.0), ("first", d, 0.5), ("x0", d - 1, 1.0)] {
            let group = mesh.find_group(name, dimension).unwrap();
            assert_relative_eq!(sizes[group].size, size, max_relative = 1e-13);
        }
        for face in mesh.faces() {
            let mut at = [0.5; 3];
            at[usize::from(face.side / 2)] = f64::from(face.side % 2);
            let point = position(&mesh, face.cell as usize, at);
            let label = &mesh.face_labels()[face.label as usize];
            assert!(label.outer && (0..d).any(|a| (point[a] - 0.5).abs() > 0.5 - 1e-12));
            assert_eq!(label.groups.len(), usize::from(point.x == 0.0));
        }
    }
}

#[test]
fn corners_are_combinations_of_the_files_vertices() {
    for fill in Fill::ALL {
        let mesh = build(&Sample::new(fill, 2, 1, true, &mut rng(6)));
        let corners =
            (0..mesh.cell_count()).flat_map(|c| (0..1 << fill.dimension()).map(move |k| (c, k)));
        let mut points = vec![Vector::zeros(); mesh.entity_count()];
        for (cell, k) in corners.clone() {
            let slot = 2 * (k & 1) + 3 * (k & 2) + 18 * (k >> 2);
            points[mesh.entities(cell)[slot] as usize] = mesh.corners(cell)[k].into();
        }
        for (cell, k) in corners {
            let sum: Vector =
                mesh.corner_parents(cell, k).map(|(v, w)| points[v as usize] * w).sum();
            assert!((sum - Vector::from(mesh.corners(cell)[k])).norm() < 1e-14);
        }
    }
}

#[test]
fn periodic_boxes_become_tori_down_to_one_cell() {
    let rng = &mut rng(7);
    for (fill, n) in Fill::ALL.into_iter().flat_map(|fill| (1..=3).map(move |n| (fill, n))) {
        for directions in 1..=fill.dimension() {
            let mut sample = Sample::new(fill, n, 1, true, rng);
            sample.pairs.truncate(directions);
            let mesh = sample.builder().build(&PERIODIC).unwrap();
            assert_eq!(assert_conforming(&mesh, Some(1.0)), 0, "{fill:?} {n} {directions}");
            let has_boundary = mesh.face_labels().iter().any(|label| label.outer);
            assert_eq!(has_boundary, directions < fill.dimension());
            let joined = mesh.find_group("x0", fill.dimension() - 1).unwrap();
            assert_relative_eq!(mesh.statistics().groups[joined].size, 1.0, max_relative = 1e-13);
        }
    }
    let torus = MeshBuilder::lattice(&[1, 2, 3], 2, |p| p).unwrap().build(&PERIODIC).unwrap();
    assert_eq!(torus.entity_count(), 8 * 6);
}

#[test]
fn cells_have_the_simplest_kind_that_fits_at_any_size_and_place() {
    type Map = fn(Point) -> Point;
    let maps: [(Map, CellKind); 4] = [
        (
            |[x, y, z]| [0.6 * x - 1.6 * y, 0.8 * x + 1.2 * y, z + 1e-13 * x * x],
            CellKind::Orthogonal,
        ),
        (|[x, y, z]| [x + 1e-4 * y, y, z], CellKind::Affine),
        (|[x, y, z]| [x + 1e-4 * x * y, y, z], CellKind::Multilinear),
        (|[x, y, z]| [x + 1e-4 * y * y, y, z], CellKind::Curved),
    ];
    for (map, kind) in maps {
        for (size, shift) in [(1.0, 0.0), (1e-9, 0.0), (4.0, 5e6)] {
            let mesh = Mesh::lattice(&[2, 3, 2], 2, |p| map(p).map(|x| shift + size * x)).unwrap();
            assert!((0..12).all(|cell| mesh.kind(cell) == kind), "{kind:?} {size}");
        }
    }
}

#[test]
fn lines_and_planes_may_lie_anywhere() {
    let turn = nalgebra::Rotation3::from_euler_angles(0.4, -1.1, 2.3);
    for fill in Fill::ALL.into_iter().filter(|fill| fill.dimension() < 3) {
        let sample = Sample::new(fill, 3, 2, true, &mut rng(8));
        let tilted =
            build(&sample.clone().mapped(|p| (turn * Vector::from(p)).add_scalar(7.0).into()));
        assert_relative_eq!(volume(&tilted), 1.0, max_relative = 1e-13);
        let upright = build(&sample.clone().mapped(|[x, y, _]| [y, 3.0, x]));
        assert_relative_eq!(volume(&upright), 1.0, max_relative = 1e-13);
        assert!(upright.axes().as_flattened().iter().all(|x| [0.0, 1.0].contains(&x.abs())));
        let level = build(&sample.mapped(|[x, y, _]| [-x, 5.0 * y, 2.0]));
        assert_eq!(level.axes(), [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);
    }
}

#[test]
fn chords_of_a_curve_are_noticed() {
    let ring = |[r, t, z]: Point| [(1.0 + r) * t.cos(), (1.0 + r) * t.sin(), z];
    for cells in [&[2, 4][..], &[2, 4, 2]] {
        assert!(Mesh::lattice(cells, 1, ring).unwrap().has_flat_stand_ins());
        assert!(!Mesh::lattice(cells, 2, ring).unwrap().has_flat_stand_ins());
    }
    for fill in Fill::ALL {
        assert!(!build(&Sample::new(fill, 2, 1, true, &mut rng(9))).has_flat_stand_ins());
    }
}
