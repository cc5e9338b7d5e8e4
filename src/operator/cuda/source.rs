//! Writes the CUDA source of a kernel: constants and tables, followed by files of `kernels/operator`.

use std::fmt::{Display, Write};

use super::lineage::ANCESTOR_SIZE;
use super::summation::{COPIES, PASS_THREADS, PASS_UNROLL};
use super::team::{Teams, Workspace};
use super::tuning::Tuning;
use crate::basis::{Quadrature, Table};
use crate::device::Real;
use crate::operator::kind::{Diffusion, Kind, Mass};
use crate::operator::tables::{ShapeTables, even_odd};
use crate::space::half_table;

macro_rules! files {
    ($($name:literal),*) => {
        concat!($(include_str!(concat!("../../../kernels/operator/", $name))),*)
    };
}

/// What a kernel is specialised on, apart from its cells.
#[derive(Clone, Copy)]
pub(super) struct Context {
    /// The card's compute capability, such as 90.
    pub architecture: usize,
    /// Whether the threads of a cell scatter one after another.
    pub takes_turns: bool,
    /// Whether each launch has whole families of leaves, one after another.
    pub in_families: bool,
}

/// What a kernel does with cells.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Task {
    Apply,
    Diagonal,
}

/// A kernel for one kind of cell.
#[derive(Clone, Copy)]
pub(super) struct CellProgram {
    context: Context,
    kind: Kind,
    task: Task,
    /// The two tasks of a kind have the same lanes.
    pub teams: Teams,
}

impl CellProgram {
    pub fn new<T: Real>(context: Context, kind: Kind, task: Task) -> Self {
        let (dimension, value_bytes) = (kind.dimension, size_of::<T>());
        let (side, lattices) = match kind.diffusion {
            _ if kind.is_kronecker() => (kind.degree + 1, 2),
            Diffusion::Absent => (kind.points_per_axis(), 1),
            _ => (kind.points_per_axis(), dimension),
        };
        let workspace = Workspace { dimension, side, lattices, value_bytes };
        let tuning = Tuning::of_cells(kind, value_bytes, context.in_families);
        let teams = match task {
            Task::Apply => Teams::new(workspace, tuning),
            Task::Diagonal if kind.hanging => Teams::new(workspace, tuning.relaxed()),
            Task::Diagonal => {
                let side = kind.points_per_axis();
                Teams::new(Workspace { side, lattices: 1, ..workspace }, tuning.relaxed())
            }
        };
        Self { context, kind, task, teams }
    }

    /// Whether cells work out their factors from an ancestor's. A team would do so in each thread.
    pub fn inherits(&self) -> bool {
        self.teams.are_alone() && !self.kind.has_stored_term()
    }

    /// Whether siblings merge their additions. At degree 1 they have too few for that to pay.
    fn merges(&self) -> bool {
        self.teams.are_alone() && self.kind.dimension == 3 && self.kind.degree > 1
    }

    /// Whether the slopes at all points would be far more than the registers of a lone thread hold.
    fn works_by_planes(&self) -> bool {
        self.teams.are_alone()
            && self.kind.diffusion != Diffusion::Absent
            && self.kind.points() > 27
    }

    pub fn source<T: Real>(&self) -> String {
        let Self { context, kind, task, teams } = *self;
        let tables = ShapeTables::new(kind.degree, kind.quadrature);
        let mut source = Source::of_teams::<T>(context, teams, kind.degree, kind.hanging);
        let has_mass = kind.mass != Mass::Absent;
        source.define("DIFFUSION", format_args!("{:?}", kind.diffusion));
        source.define("MASS", format_args!("{:?}", kind.mass));
        source.define_all([
            ("LANES", teams.lanes()),
            ("ANCESTOR_SIZE", ANCESTOR_SIZE),
            ("Q", kind.points_per_axis()),
            ("FACTORS", kind.factors()),
            ("DIFFUSION_OFFSET", kind.diffusion_offset()),
            ("MASS_OFFSET", kind.mass_offset()),
        ]);
        source.define_all([
            ("MERGES", self.merges()),
            ("INHERITS", self.inherits()),
            ("KRONECKER", kind.is_kronecker()),
            ("COLLOCATED", kind.quadrature == Quadrature::Lobatto),
            ("HAS_GRADIENT", kind.diffusion != Diffusion::Absent),
            ("HAS_MASS", has_mass),
            (
                "REREADS_INDICES",
                self.merges() || kind.degree >= 6 || kind.diffusion == Diffusion::Stored,
            ),
            ("HAS_VALUE", has_mass || kind.diffusion == Diffusion::General),
        ]);
        source.array("__device__ const T POINTS[Q]", &tables.points);
        source.array("__device__ const T WEIGHTS[Q]", tables.weights);
        source.table_and_transpose("VALUES", &tables.values, SYMMETRIC);
        if let [_, rate, _, _] = *tables.derivative.entries() {
            source.array("TABLE Chord<false> DERIVATIVE", &[rate]);
            source.array("TABLE Chord<true> DERIVATIVE_TRANSPOSED", &[rate]);
        } else {
            source.table_and_transpose("DERIVATIVE", &tables.derivative, ANTISYMMETRIC);
        }
        source.table("MASS_MATRIX", &tables.mass, SYMMETRIC);
        source.table("STIFFNESS_MATRIX", &tables.stiffness, SYMMETRIC);
        source.0 += files!("team.cuh", "hanging.cuh", "target.cuh", "gather.cuh", "factors.cuh");
        source.0 += files!("multilinear.cuh", "step.cuh");
        if task == Task::Apply && self.works_by_planes() {
            source.table_and_transpose("SLOPES", &tables.slopes, ANTISYMMETRIC);
            source.array("__constant__ T VALUE_ROWS[Q][N]", tables.values.entries());
            source.array("__constant__ T SLOPE_ROWS[Q][N]", tables.slopes.entries());
            source.0 += files!("planes.cuh", "constrained.cuh");
        } else if task == Task::Apply || kind.hanging {
            source.0 += files!("cell.cuh", "constrained.cuh");
        }
        if task == Task::Apply {
            return source.0 + files!("apply.cu");
        }
        for (slopes, table) in tables.squares().iter().enumerate() {
            let parity = if slopes == 1 { ANTISYMMETRIC } else { SYMMETRIC };
            source.table(&format!("SQUARES_{slopes}"), &table.transposed(), parity);
        }
        source.0 + files!("diagonal.cu")
    }
}

/// The kernels between coarse cells and their patches of fine nodes.
#[derive(Clone)]
pub(super) struct PatchProgram {
    embedding: Table,
    hanging: bool,
    pub teams: Teams,
}

impl PatchProgram {
    /// The cells whose indices are interleaved.
    pub const LANES: usize = 1;

    /// `embedding` takes the coarse nodes to the fine ones along one axis.
    pub fn new<T: Real>(dimension: usize, embedding: Table, hanging: bool) -> Self {
        let (side, value_bytes) = (embedding.rows(), size_of::<T>());
        let workspace = Workspace { dimension, side, lattices: 1, value_bytes };
        Self {
            embedding,
            hanging,
            teams: Teams::new(workspace, Tuning::of_patches(side, value_bytes)),
        }
    }

    pub fn source<T: Real>(&self, context: Context) -> String {
        let degree = self.embedding.columns() - 1;
        let mut source = Source::of_teams::<T>(context, self.teams, degree, self.hanging);
        source.define("LANES", Self::LANES);
        source.define("MERGES", false);
        source.table_and_transpose("EMBEDDING", &self.embedding, SYMMETRIC);
        source.0 + files!("team.cuh", "hanging.cuh", "target.cuh", "gather.cuh", "transfer.cu")
    }
}

/// The source of the passes over whole vectors.
pub(super) fn passes<T: Real>() -> String {
    let mut source = Source::new::<T>();
    source.define_all([("THREADS", PASS_THREADS), ("UNROLL", PASS_UNROLL)]);
    source.0 + files!("target.cuh", "passes.cu")
}

const SYMMETRIC: &str = "SYMMETRIC";
const ANTISYMMETRIC: &str = "ANTISYMMETRIC";

struct Source(String);

impl Source {
    fn new<T: Real>() -> Self {
        Self(format!("using T = {};\n#define COPIES {COPIES}\n", T::CUDA_NAME))
    }

    /// The start of a kernel in which `teams` gather and scatter cells of `degree`.
    fn of_teams<T: Real>(context: Context, teams: Teams, degree: usize, hanging: bool) -> Self {
        let mut source = Self::new::<T>();
        // An instruction has room for a single-precision literal, but not for a double one.
        source
            .define("TABLE", if size_of::<T>() == 4 { "__device__ const" } else { "__constant__" });
        source.0 += files!("line.cuh");
        source.define_all(teams.constants(context.architecture));
        source.define("N", degree + 1);
        source.define_all([("HANGING", hanging), ("TAKES_TURNS", context.takes_turns)]);
        source.array("TABLE T LOWER_HALF[N][N]", half_table(degree, 0).entries());
        source
    }

    fn define(&mut self, name: &str, value: impl Display) {
        _ = writeln!(self.0, "#define {name} {value}");
    }

    fn define_all(&mut self, constants: impl IntoIterator<Item = (&'static str, impl Display)>) {
        constants.into_iter().for_each(|(name, value)| self.define(name, value));
    }

    fn array(&mut self, declaration: &str, values: &[f64]) {
        let values: Vec<String> = values.iter().map(|value| format!("T({value:?})")).collect();
        _ = writeln!(self.0, "{declaration} = {{{}}};", values.join(", "));
    }

    fn table(&mut self, name: &str, table: &Table, parity: &str) {
        let declaration =
            format!("TABLE Table<{}, {}, {parity}> {name}", table.rows(), table.columns());
        self.array(&declaration, even_odd(table).entries());
    }

    fn table_and_transpose(&mut self, name: &str, table: &Table, parity: &str) {
        self.table(name, table, parity);
        self.table(&format!("{name}_TRANSPOSED"), &table.transposed(), parity);
    }
}
