//! The `info` action.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fem_solve::Result;
use fem_solve::analysis::{self, Observer};
use fem_solve::mesh::{Point, Shape};
use indicatif::DecimalBytes;
use serde::Serialize;

use super::arguments::Arguments;
use super::console::Console;
use super::flags;
use super::progress::Progress;
use super::run::while_writing;
use super::text::{count, counted, facts, measure, number, point, significant, table};

/// What the smallest run takes.
const PROGRAM_BYTES: usize = 12_000_000;

const TETRAHEDRA_ADVICE: &str = "\n\
Each tetrahedron is cut into 4 hexahedra, on which degree p is about as accurate as degree 2p on
the tetrahedra. A coarse mesh at degree 2 to 4 is a cheaper way to accuracy than a fine one.\n";

/// The field names are the keys of the JSON document.
#[derive(Serialize)]
struct Info<'a> {
    mesh: &'a str,
    dimension: usize,
    cell_types: BTreeMap<String, usize>,
    /// After cutting, and before refinement.
    cells: usize,
    bodies: usize,
    size: f64,
    bounding_box: [Point; 2],
    groups: Vec<GroupInfo>,
    worst_cells: Vec<CellInfo>,
    degree: usize,
    refine: usize,
    dofs: usize,
    bytes: usize,
    warnings: &'a [String],
}

#[derive(Serialize)]
struct GroupInfo {
    name: String,
    dimension: usize,
    number: i32,
    elements: usize,
    size: f64,
}

#[derive(Serialize)]
struct CellInfo {
    element: u64,
    quality: f64,
    place: Point,
}

pub fn info(arguments: &Arguments, console: &Console) -> Result<()> {
    let mut progress = Progress::new(console);
    progress.stage("reading");
    let problem = flags::problem(arguments)?;
    let (mesh, statistics) = (&problem.mesh, problem.mesh.statistics());
    let footprint = analysis::refined_footprint(&problem, &arguments.settings())?;
    let to_write =
        if arguments.reporting.no_output { 0 } else { while_writing(arguments, &problem).bytes };
    drop(progress);

    let groups = mesh.groups().iter().zip(&statistics.groups).map(|(group, extent)| GroupInfo {
        name: group.key(),
        dimension: group.dimension,
        number: group.tag,
        elements: extent.elements,
        size: extent.size,
    });
    let mut groups: Vec<_> = groups.collect();
    groups.sort_by_key(|group| Reverse(group.dimension));
    let worst = statistics.worst.iter();
    let info = Info {
        mesh: mesh.name(),
        dimension: mesh.dimension(),
        cell_types: statistics.cell_types.iter().map(|(kind, n)| (kind.to_string(), *n)).collect(),
        cells: mesh.cell_count(),
        bodies: mesh.body_count(),
        size: statistics.size,
        bounding_box: mesh.bounding_box(),
        groups,
        worst_cells: worst
            .map(|cell| CellInfo { element: cell.number, quality: cell.quality, place: cell.place })
            .collect(),
        degree: problem.degree,
        refine: problem.refine,
        dofs: footprint.dofs,
        bytes: footprint.bytes.max(to_write).saturating_add(PROGRAM_BYTES),
        warnings: mesh.warnings(),
    };
    let tetrahedra =
        statistics.cell_types.iter().any(|(kind, _)| kind.shape() == Shape::Tetrahedron);
    console.warn(info.warnings);
    console.result(&info, || info.words() + if tetrahedra { TETRAHEDRA_ADVICE } else { "" })
}

impl Info<'_> {
    fn words(&self) -> String {
        let [low, high] = self.bounding_box.map(|corner| point(&corner));
        let mut rows: Vec<_> =
            self.cell_types.iter().map(|(kind, &n)| (&**kind, count(n))).collect();
        if self.cells > self.cell_types.values().sum() {
            let shape = if self.dimension == 2 { "quadrilaterals" } else { "hexahedra" };
            rows.push(("cut into", format!("{} {shape}", count(self.cells))));
        }
        rows.push(("bodies", count(self.bodies)));
        rows.push((measure(self.dimension), number(self.size)));
        rows.push(("bounding box", format!("{low} to {high}")));
        let worst = self.worst_cells.iter().map(|cell| {
            [cell.element.to_string(), significant(cell.quality, 3), point(&cell.place)]
        });
        let refined = match self.refine {
            0 => String::new(),
            rounds => format!(" after {}", counted(rounds, "refinement")),
        };
        [
            format!("{}: a {}D mesh\n\n", self.mesh, self.dimension),
            facts(rows, usize::MAX),
            self.group_tables(),
            table(["worst element", "quality", "near"], worst, usize::MAX),
            format!(
                "A run at degree {}{refined} has {} unknowns and needs about {} of memory.\n",
                self.degree,
                count(self.dofs),
                DecimalBytes(self.bytes as u64)
            ),
        ]
        .concat()
    }

    fn group_tables(&self) -> String {
        if self.groups.is_empty() {
            return "It has no physical groups. The whole boundary goes by the name `all`.\n\n"
                .into();
        }
        let table = |groups: &[GroupInfo]| {
            let dimension = groups[0].dimension;
            let role = match self.dimension.checked_sub(dimension) {
                Some(0) => "region",
                Some(1) => "boundary",
                _ => "other group",
            };
            let rows = groups.iter().map(|group| {
                [
                    group.name.clone(),
                    group.number.to_string(),
                    count(group.elements),
                    number(group.size),
                ]
            });
            table([role, "number", "elements", measure(dimension)], rows, usize::MAX)
        };
        self.groups.chunk_by(|a, b| a.dimension == b.dimension).map(table).collect()
    }
}
