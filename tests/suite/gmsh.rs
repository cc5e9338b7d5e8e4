//! The reader: every format gives the same mesh, and no damaged file gets past it or crashes it.

use std::path::Path;

use approx::assert_relative_eq;
use fem_solve::mesh::{ElementType, Mesh, Point, ReadOptions, Shape};
use fem_solve::{Problem, Settings, solve};
use proptest::prelude::Rng;

use crate::msh::{Encoding, Format, save, write};
use crate::shapes::{Fill, Sample, assert_conforming, rng, volume};

const PERIODIC: ReadOptions = ReadOptions { scale: 1.0, periodic: true, axisymmetric: false };

fn read(bytes: &[u8], options: &ReadOptions) -> Result<Mesh, String> {
    let (_folder, path) = save(bytes);
    Mesh::read(path, options).map_err(|error| error.to_string())
}

fn data(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/gmsh").join(name)
}

/// All that tells meshes apart, short of their numbering.
fn fingerprint(mesh: &Mesh) -> String {
    let statistics = mesh.statistics();
    let groups = mesh.groups().iter().zip(&statistics.groups);
    let mut groups: Vec<_> =
        groups.map(|(g, s)| format!("{} {} {:.9}", g.key(), s.elements, s.size)).collect();
    groups.sort();
    let counts = [mesh.cell_count(), mesh.entity_count(), mesh.faces().len(), mesh.body_count()];
    format!("{counts:?} {:.9} {groups:?} {}", statistics.size, mesh.warnings().len())
}

#[test]
fn every_format_gives_the_mesh_that_was_written() {
    let rng = &mut rng(11);
    for fill in Fill::ALL {
        for (k, format) in Format::all().enumerate() {
            let sample = Sample::new(fill, 1 + k % 2, 1 + k / 4 % 2, k % 3 > 0, rng);
            let options = if k % 4 < 2 { PERIODIC } else { ReadOptions::default() };
            let mesh = read(&write(&sample, format, rng), &options).unwrap();
            let built = sample.builder().build(&options).unwrap();
            assert_eq!(fingerprint(&mesh), fingerprint(&built), "{fill:?} {format:?}");
        }
    }
}

#[test]
fn formats_tags_and_orientations_leave_the_answer_alone() {
    let rng = &mut rng(15);
    let bend = |[x, y, z]: Point| [x + 0.2 * x * x + 0.1 * y * y, y * (1.0 + 0.2 * z * x), z];
    for fill in Fill::ALL {
        let answer = |format| {
            let sample = Sample::new(fill, 2, 2, true, rng).mapped(bend);
            let mesh = read(&write(&sample, format, rng), &ReadOptions::default()).unwrap();
            let problem = Problem::on(mesh).source("1 + x*y").dirichlet("x0", "y");
            let problem = problem.tolerance(1e-13).build().unwrap();
            solve(&problem, &Settings::default(), &mut ()).unwrap().report.integral
        };
        let answers: Vec<f64> = Format::all().map(answer).collect();
        answers.iter().for_each(|&a| assert_relative_eq!(a, answers[0], max_relative = 1e-10));
    }
}

#[test]
fn every_cell_type_holds_a_linear_solution() {
    let bend = |[x, y, z]: Point| [x + 0.2 * x * x + 0.1 * y * y, y * (1.0 + 0.2 * z * x), z];
    for fill in Fill::ALL {
        let sample = Sample::new(fill, 2, 1, true, &mut rng(16)).mapped(bend);
        let mesh = sample.builder().build(&ReadOptions::default()).unwrap();
        let exact = "1 + 2*x - 3*y + z";
        let problem = Problem::on(mesh).exact(exact).dirichlet("all", exact).tolerance(1e-13);
        let report =
            solve(&problem.build().unwrap(), &Settings::default(), &mut ()).unwrap().report;
        assert!(report.error.unwrap().l2 < 1e-7, "{fill:?}");
    }
}

#[test]
fn text_may_be_saved_by_any_editor() {
    let sample = Sample::new(Fill::Halves, 2, 1, true, &mut rng(12));
    for format in Format::all().filter(|format| format.encoding == Encoding::Text) {
        let text = String::from_utf8(write(&sample, format, &mut rng(12))).unwrap();
        let clean = fingerprint(&read(text.as_bytes(), &PERIODIC).unwrap());
        for edited in [
            text.replace('\n', "\r\n"),
            text.replace('\n', "\r"),
            text.replace(' ', "\t"),
            text.replace('\n', "  \n\n  "),
            format!("\u{feff}{}", text.trim_end()),
        ] {
            assert_eq!(fingerprint(&read(edited.as_bytes(), &PERIODIC).unwrap()), clean);
        }
    }
}

#[test]
fn files_from_gmsh_keep_their_groups() {
    for entry in std::fs::read_dir(data("")).unwrap() {
        let path = entry.unwrap().path();
        if !path.file_name().unwrap().to_str().unwrap().starts_with("wall-") {
            continue;
        }
        let mesh = Mesh::read(&path, &ReadOptions::default()).unwrap();
        assert_eq!((assert_conforming(&mesh, None), mesh.warnings()), (1, &[][..]), "{path:?}");
        let sizes = mesh.statistics().groups;
        let groups = [
            ("brick", 2, 1.0),
            ("tout le mûr", 2, 2.5),
            ("hot", 1, 1.0),
            ("7", 1, 2.0),
            ("spot", 0, 1.0),
        ];
        assert_eq!(mesh.groups().len(), groups.len(), "{path:?}");
        for (name, dimension, size) in groups {
            let found = sizes[mesh.find_group(name, dimension).unwrap()].size;
            assert_relative_eq!(found, size, max_relative = 1e-12);
        }
    }
}

#[test]
fn periodic_files_from_gmsh_are_joined() {
    for name in ["periodic-4.1.msh", "periodic-2.2.msh"] {
        for scale in [1.0, 0.25] {
            let mesh = Mesh::read(data(name), &ReadOptions { scale, ..PERIODIC }).unwrap();
            assert_eq!(assert_conforming(&mesh, Some(scale)), 0);
            assert!(mesh.face_labels().iter().all(|label| !label.outer));
        }
    }
    let sector = Mesh::read(data("sector.msh"), &PERIODIC).unwrap();
    let [cut, start] = ["cut", "start"].map(|name| sector.find_group(name, 2).unwrap());
    let labels = sector.face_labels().iter().filter(|label| !label.groups.is_empty());
    assert!(labels.map(|label| (&label.groups[..], label.outer)).eq([(&[start, cut][..], false)]));
}

#[test]
fn nodes_are_in_gmshs_order() {
    let table = std::fs::read_to_string(data("reference-nodes.txt")).unwrap();
    for line in table.lines() {
        let (number, nodes) = line.split_once(' ').unwrap();
        let element = ElementType::from_gmsh(number.parse().unwrap()).unwrap();
        let digit =
            |x: f64| char::from_digit((x * element.order() as f64).round() as u32, 11).unwrap();
        let ours: Vec<String> = element
            .reference_nodes()
            .iter()
            .map(|n| n.iter().map(|&x| digit(x)).collect())
            .collect();
        assert_eq!(ours.join(" "), nodes, "{element}");
    }
    assert!(table.lines().count() > 60);
}

#[test]
fn mshio_reads_the_same_cells() {
    for name in ["wall-4.1-text.msh", "wall-4.1-binary.msh", "sector.msh"] {
        let bytes = std::fs::read(data(name)).unwrap();
        let theirs = mshio::parse_msh_bytes(&bytes).unwrap().data;
        let mesh = Mesh::read(data(name), &ReadOptions::default()).unwrap();
        let blocks = theirs.elements.unwrap().element_blocks.into_iter();
        let blocks: Vec<_> = blocks.filter(|b| b.entity_dim as usize == mesh.dimension()).collect();
        let mut numbers: Vec<_> =
            (0..mesh.cell_count()).map(|cell| mesh.element_number(cell)).collect();
        numbers.sort_unstable();
        numbers.dedup();
        assert!(blocks.iter().flat_map(|block| &block.elements).map(|e| e.element_tag).eq(numbers));
        for block in blocks {
            let element = ElementType::from_gmsh(block.element_type as i32).unwrap();
            assert_eq!(Ok(element.node_count()), block.element_type.nodes());
        }
    }
}

#[test]
fn a_file_cut_short_anywhere_is_refused() {
    let sample = Sample::new(Fill::Only(Shape::Quadrilateral), 1, 1, true, &mut rng(13));
    let (_folder, path) = save(b"");
    for format in Format::all().take(6).filter(|format| format.encoding != Encoding::BigEndian) {
        let bytes = write(&sample, format, &mut rng(13));
        for length in 0..bytes.len() {
            let kept = bytes[..length].trim_ascii_end();
            let is_whole = kept.ends_with(b"$EndElements") || kept.ends_with(b"$EndPeriodic");
            std::fs::write(&path, &bytes[..length]).unwrap();
            match Mesh::read(&path, &ReadOptions::default()).map_err(|error| error.to_string()) {
                Ok(mesh) => {
                    assert!(is_whole && (volume(&mesh) - 1.0).abs() < 1e-14, "{format:?} {length}")
                }
                Err(message) => assert!(!is_whole && message.contains("mesh.msh"), "{message}"),
            }
        }
    }
}

#[test]
fn damaged_files_are_refused_by_place_and_cause() {
    let good = "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n2\n1 0 0 0\n2 1 0 0\n$EndNodes\n\
                $Elements\n1\n7 1 0 1 2\n$EndElements\n";
    assert_eq!(read(good.as_bytes(), &ReadOptions::default()).unwrap().cell_count(), 1);
    for (from, to, words) in [
        (good, "", "empty"),
        (good, "solid part\n", "not a Gmsh mesh"),
        (good, "$NOD\n0\n$ENDNOD\n", "gmsh -save -format msh41"),
        ("2.2", "4", "version 4.0 is not supported"),
        ("$Nodes\n2", "$Nodes\n4000000000000", "line 5: in $Nodes, 4000000000000 items"),
        ("$Nodes\n2", "$Nodes\n99999999999999999999999", "line 5"),
        ("$Nodes\n2", "$Nodes\n1", "line 7: in $Nodes, expected $EndNodes"),
        ("2 1 0 0", "2 1,5 0 0", "line 7: in $Nodes, expected a number, but found `1,5`"),
        ("2 1 0 0", "2 nan 0 0", "must be finite"),
        ("2 1 0 0", "1 1 0 0", "node 1 is given twice"),
        ("0 1 2", "0 1 3", "line 11: in $Elements, element 7 has node 3"),
        ("7 1 0", "7 34 0", "element type 34"),
        ("7 1 0 1 2", "7 15 0 1", "no cells"),
    ] {
        let message =
            read(good.replace(from, to).as_bytes(), &ReadOptions::default()).err().unwrap();
        assert!(message.contains(words) && message.contains("mesh.msh"), "{message}");
    }
    let missing = Mesh::read("no-such.msh", &ReadOptions::default()).err().unwrap();
    assert!(missing.to_string().starts_with("no-such.msh: cannot read"));
}

#[test]
fn cells_that_gmsh_did_not_save_are_noticed() {
    let skin = Mesh::read(data("unsaved-volume.msh"), &ReadOptions::default()).err().unwrap();
    assert!(skin.to_string().contains("Physical Volume may be missing"), "{skin}");
    let half = Mesh::read(data("unsaved-half.msh"), &ReadOptions::default()).unwrap();
    assert!(half.warnings()[0].contains("no cells in surface 2"), "{:?}", half.warnings());
}

/// Set `FUZZ_ROUNDS` and `FUZZ_SEED` for a longer search.
#[test]
fn mutated_files_never_crash_the_reader() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let rng = &mut rng(setting("FUZZ_SEED", 14));
    let entries = std::fs::read_dir(data("")).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = entries.filter(|path| path.extension().unwrap() == "msh").collect();
    paths.sort();
    let mut seeds: Vec<_> = paths.iter().map(|path| std::fs::read(path).unwrap()).collect();
    for (k, (fill, format)) in
        Fill::ALL.into_iter().flat_map(|f| Format::all().map(move |g| (f, g))).enumerate()
    {
        if k % 2 == 0 {
            seeds.push(write(&Sample::new(fill, 1, 1 + k / 2 % 2, k % 3 > 0, rng), format, rng));
        }
    }
    let words = [
        "0",
        "1",
        "2",
        "3",
        "-1",
        "7",
        "15",
        "1e300",
        "1e-300",
        "nan",
        "2147483647",
        "18446744073709551615",
    ];
    let (_folder, path) = save(b"");
    for round in 0..setting("FUZZ_ROUNDS", 2000) {
        let mut pick = |count: usize| rng.next_u32() as usize % count;
        let mut bytes = seeds[pick(seeds.len())].clone();
        for _ in 0..=pick(3) {
            let word_at = |at: usize| {
                let start =
                    bytes[..at].iter().rposition(u8::is_ascii_whitespace).map_or(0, |k| k + 1);
                start
                    ..at + bytes[at..]
                        .iter()
                        .take(24)
                        .take_while(|b| !b.is_ascii_whitespace())
                        .count()
            };
            let (at, other) = (pick(bytes.len()), pick(bytes.len()));
            let near = (at + pick(60)).min(bytes.len() - 1);
            let (range, with) = match pick(6) {
                0 => (at..at + 1, vec![bytes[at] ^ 1 << pick(8)]),
                1 => (at..near, Vec::new()),
                2 => (at..at, bytes[other..].iter().take(pick(200)).copied().collect()),
                3 => (word_at(at), words[pick(words.len())].into()),
                _ => (word_at(at), bytes[word_at(near)].to_vec()),
            };
            bytes.splice(range, with);
        }
        std::fs::write(&path, &bytes).unwrap();
        let options =
            ReadOptions { scale: 1.0, periodic: pick(2) == 0, axisymmetric: pick(16) == 0 };
        let outcome = std::panic::catch_unwind(|| match Mesh::read(&path, &options) {
            Ok(mesh) => assert!(mesh.statistics().size > 0.0, "{}", mesh.has_flat_stand_ins()),
            Err(error) => assert!(error.to_string().len() < 700, "{error}"),
        });
        assert!(outcome.is_ok(), "round {round}, {options:?}: {}", bytes.escape_ascii());
    }
}
