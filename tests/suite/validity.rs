//! Which meshes are refused or warned of, and how groups are found by name.

use fem_solve::mesh::{ElementType, Mesh, MeshBuilder, Point, ReadOptions, Shape};

use crate::shapes::{Fill, Sample, rng};

const AXISYMMETRIC: ReadOptions = ReadOptions { scale: 1.0, periodic: false, axisymmetric: true };

fn builder(points: &[Point], cells: &[(Shape, &[usize])]) -> MeshBuilder {
    let mut builder = Mesh::builder("part");
    for &point in points {
        builder.node(point);
    }
    for &(shape, nodes) in cells {
        let orders = (1..4).filter_map(|order| ElementType::complete(shape, order));
        let element = { orders }.find(|element| element.node_count() == nodes.len()).unwrap();
        builder.element(element, nodes, &[]);
    }
    builder
}

fn flat(points: &[[f64; 2]], cells: &[&[usize]]) -> MeshBuilder {
    let shape =
        |nodes: &[usize]| if nodes.len() == 4 { Shape::Quadrilateral } else { Shape::Triangle };
    let cells: Vec<_> = cells.iter().map(|&nodes| (shape(nodes), nodes)).collect();
    builder(&points.iter().map(|&[x, y]| [x, y, 0.0]).collect::<Vec<_>>(), &cells)
}

fn build(builder: MeshBuilder) -> Mesh {
    builder.build(&ReadOptions::default()).unwrap()
}

#[track_caller]
fn assert_refused(result: fem_solve::Result<Mesh>, words: &[&str]) {
    let message = result.err().expect("a refusal").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

#[test]
fn a_jacobian_may_reverse_by_one_percent() {
    // The Jacobian is 1 at the origin and 2 t - 1 at the opposite corner.
    let dented = |reversal: f64| {
        let t = (1.0 - reversal) / 2.0;
        flat(&[[0.0, 0.0], [1.0, 0.0], [t, t], [0.0, 1.0]], &[&[0, 1, 2, 3]])
    };
    assert!(!build(dented(-0.011)).is_nearly_flat(0));
    for reversal in [-0.009, 2e-4, 0.009] {
        assert!(build(dented(reversal)).is_nearly_flat(0));
    }
    let refusal = dented(0.011).build(&ReadOptions::default());
    assert_refused(refusal, &["part: element 1 ", "(0.373625, 0.373625, 0)", "tangled"]);
}

#[test]
fn a_reversal_between_the_nodes_is_found() {
    for dimension in 1..=3 {
        // The slope is (x - 0.4)^2 - dip, which is positive at all four nodes.
        let folded = |dip: f64| {
            Mesh::lattice(&vec![1; dimension], 3, |[x, y, z]| {
                [(x - 0.4).powi(3) / 3.0 - dip * x, y, z]
            })
        };
        assert!(folded(0.003).unwrap().is_nearly_flat(0));
        assert_refused(folded(0.0042), &["tangled", "HighOrderOptimize"]);
    }
}

#[test]
fn every_shape_is_refused_when_tangled() {
    for fill in Fill::ALL {
        let mut sample = Sample::new(fill, 1, 2, true, &mut rng(21));
        let (element, nodes, _) = &sample.elements[0];
        let (vertex, middle) = (nodes[0], nodes[element.shape().vertex_count()]);
        let [vertex_at, middle_at] = [vertex, middle].map(|node| sample.nodes[node]);
        sample.nodes[middle] = std::array::from_fn(|a| 0.7 * vertex_at[a] + 0.3 * middle_at[a]);
        assert_refused(sample.builder().build(&ReadOptions::default()), &["element 1 ", "tangled"]);
    }
}

#[test]
fn degenerate_and_overlapping_cells_are_refused() {
    let points = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.2, 0.2], [2.0, 0.0], [0.0, -1.0]];
    let refusal = |cells: &[&[usize]]| flat(&points, cells).build(&ReadOptions::default());
    assert_refused(refusal(&[&[0, 1, 2], &[0, 1, 4]]), &["element 2 ", "flat"]);
    assert_refused(refusal(&[&[0, 1, 2, 1]]), &["element 1 ", "same node"]);
    assert_refused(refusal(&[&[0, 1, 2], &[1, 0, 3]]), &["elements 1 and 2 overlap"]);
    assert_refused(refusal(&[&[0, 1, 2], &[0, 1, 5], &[0, 1, 3]]), &["elements 1 and 3 overlap"]);
    for fill in Fill::ALL {
        let mut sample = Sample::new(fill, 2, 1, true, &mut rng(22));
        sample.elements.push(sample.elements[0].clone());
        let words = format!("elements 1 and {} overlap", sample.elements.len());
        assert_refused(sample.builder().build(&ReadOptions::default()), &[&words]);
    }
}

#[test]
fn a_collapsed_cell_is_the_shape_that_it_looks_like() {
    let cube = ElementType::linear(Shape::Hexahedron).reference_nodes();
    for (given, nodes, shape, size) in [
        (Shape::Quadrilateral, &[2, 0, 1, 2][..], Shape::Triangle, 0.5),
        (Shape::Hexahedron, &[0, 1, 2, 2, 4, 5, 6, 6], Shape::Prism, 0.5),
        (Shape::Hexahedron, &[0, 1, 2, 3, 4, 4, 7, 7], Shape::Prism, 0.5),
        (Shape::Hexahedron, &[0, 1, 2, 3, 4, 4, 4, 4], Shape::Pyramid, 1.0 / 3.0),
        (Shape::Hexahedron, &[0, 1, 2, 2, 4, 4, 4, 4], Shape::Tetrahedron, 1.0 / 6.0),
        (Shape::Prism, &[0, 1, 3, 0, 5, 7], Shape::Pyramid, 1.0 / 3.0),
    ] {
        let statistics = build(builder(&cube, &[(given, nodes)])).statistics();
        assert_eq!(statistics.cell_types, [(ElementType::linear(shape), 1)]);
        approx::assert_relative_eq!(statistics.size, size, max_relative = 1e-13);
    }
}

#[test]
fn bent_lines_and_surfaces_are_refused() {
    let dome = Mesh::lattice(&[2, 2], 2, |[x, y, _]| [x, y, 1e-3 * x * (1.0 - x)]);
    assert_refused(dome, &["curved", "Physical Volume"]);
    assert_refused(Mesh::lattice(&[1], 2, |[x, ..]| [x, x * x, 0.0]), &["Physical Surface"]);
}

#[test]
fn a_quadrilateral_face_may_not_meet_triangles() {
    let mut points = ElementType::linear(Shape::Hexahedron).reference_nodes();
    points.push([0.5, 0.5, 2.0]);
    let cells = [
        (Shape::Hexahedron, &[0, 1, 2, 3, 4, 5, 6, 7][..]),
        (Shape::Tetrahedron, &[4, 5, 6, 8]),
        (Shape::Tetrahedron, &[4, 6, 7, 8]),
    ];
    let refusal = builder(&points, &cells).build(&ReadOptions::default());
    assert_refused(refusal, &["element 1 ", "does not conform"]);
}

#[test]
fn cells_that_touch_without_joining_get_a_warning() {
    for fill in Fill::ALL {
        let left = Sample::new(fill, 2, 1, true, &mut rng(23));
        for (shift, touches) in [(1.0, true), (0.9, true), (1.001, false)] {
            let offset = if fill.dimension() > 1 { 0.13 } else { 0.0 };
            let right = left.clone().mapped(|[x, y, z]| [x + shift, y + offset, z]);
            let mut both = left.builder();
            let nodes: Vec<_> = right.nodes.iter().map(|&node| both.node(node)).collect();
            for (element, own, _) in &right.elements {
                both.element(*element, &own.iter().map(|&k| nodes[k]).collect::<Vec<_>>(), &[]);
            }
            let mesh = build(both);
            assert_eq!(mesh.body_count(), 2);
            assert_eq!(
                mesh.warnings().iter().any(|w| w.contains("Coherence")),
                touches,
                "{fill:?}"
            );
        }
    }
    let points = [[0.0, 0.0], [0.0, 2.0], [-1.0, 1.0], [1.0, 1.0], [0.0, 1.0], [0.0, 2.0]];
    let hanging = build(flat(&points, &[&[0, 1, 2], &[0, 3, 4], &[4, 3, 1]]));
    assert!(hanging.warnings()[0].contains("without matching"));
    let crack = build(flat(&points, &[&[0, 1, 2], &[0, 3, 5]]));
    assert_eq!((crack.warnings().len(), crack.faces().len()), (0, 12));
}

#[test]
fn the_axis_is_not_part_of_the_boundary() {
    let section = |shift: f64| {
        MeshBuilder::lattice(&[2, 2], 2, |[x, y, z]| [x + shift, y, z])
            .unwrap()
            .build(&AXISYMMETRIC)
    };
    for (shift, axis_faces) in [(0.0, 2), (-1e-15, 2), (1e-15, 2), (1e-6, 0)] {
        let mesh = section(shift).unwrap();
        let labels = mesh.faces().iter().map(|face| &mesh.face_labels()[face.label as usize]);
        assert!(labels.clone().all(|label| label.outer != label.on_axis));
        assert_eq!(labels.filter(|label| label.on_axis).count(), axis_faces);
        assert!(mesh.bounding_box()[0][0] >= 0.0);
    }
    assert_refused(section(-1e-6), &["x >= 0"]);
    let solid = MeshBuilder::lattice(&[1, 1, 1], 1, |point| point).unwrap();
    assert_refused(solid.build(&AXISYMMETRIC), &["2D"]);
}

#[test]
fn periodic_sides_must_exist_and_match() {
    let periodic = ReadOptions { periodic: true, ..ReadOptions::default() };
    let mut sample = Sample::new(Fill::Only(Shape::Quadrilateral), 2, 1, true, &mut rng(24));
    let [a, b] = [0, 1].map(|k| sample.pairs[0][k].1);
    (sample.pairs[0][0].1, sample.pairs[0][1].1) = (b, a);
    assert_refused(sample.builder().build(&periodic), &["periodic side 1 does not match"]);
    sample.pairs.clear();
    assert_refused(sample.builder().build(&periodic), &["no periodic curves"]);
}

#[test]
fn groups_are_found_by_name_or_number() {
    let mut builder = flat(
        &[[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 1.0], [5.0, 5.0]],
        &[&[0, 1, 2], &[1, 3, 2]],
    );
    let line = ElementType::linear(Shape::Line);
    builder.element(line, &[0, 1], &["Hot", "hot", " Cold ", "all"]);
    builder.element(line, &[1, 2], &["seam"]);
    builder.element(line, &[3, 4], &["stray"]);
    builder.element(ElementType::linear(Shape::Point), &[3], &["tip"]);
    let mesh = build(builder);
    let key = |name| mesh.find_group(name, 1).map(|group| mesh.groups()[group].key());
    for (name, found) in
        [("Hot", "Hot"), ("hot", "hot"), ("cold", " Cold "), ("2", "hot"), ("4", "4")]
    {
        assert_eq!(key(name).unwrap(), found);
    }
    for (name, words) in [
        ("HOT", "\"Hot\" (1), \"hot\" (2)"),
        ("seem", "did you mean \"seam\""),
        ("tip", "that is a point"),
        ("stray", "has no elements"),
    ] {
        assert!(key(name).unwrap_err().contains(words), "{:?}", key(name));
    }
    assert!(mesh.warnings()[0].contains("\"stray\""));

    let inner = mesh.faces().iter().filter(|face| !mesh.face_labels()[face.label as usize].outer);
    assert_eq!(inner.count(), 4);
    let tip = mesh.find_group("tip", 0).unwrap();
    for cell in 0..mesh.cell_count() {
        let at_tip = |c: usize| u8::from(mesh.corners(cell)[c] == [1.0, 1.0, 0.0]) << c;
        assert_eq!(mesh.touches(cell, tip), (0..4).map(at_tip).sum::<u8>());
    }
}
