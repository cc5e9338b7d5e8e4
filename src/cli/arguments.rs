//! The arguments as they are typed. These definitions are also `--help`, the man page and the completions.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Args, Parser, ValueEnum, value_parser};
use fem_solve::analysis::{Device, Preconditioner, Settings, Task};
use fem_solve::basis::Quadrature;
use fem_solve::comm::Comm;
use fem_solve::operator::Scatter;

const VERSION: &str = match (cfg!(feature = "cuda"), cfg!(feature = "mpi")) {
    (false, false) => concat!(env!("CARGO_PKG_VERSION"), " (features: none)"),
    (true, false) => concat!(env!("CARGO_PKG_VERSION"), " (features: cuda)"),
    (false, true) => concat!(env!("CARGO_PKG_VERSION"), " (features: mpi)"),
    (true, true) => concat!(env!("CARGO_PKG_VERSION"), " (features: cuda, mpi)"),
};

pub const USAGE: &str = "fem-solve INPUT [ACTION] [OPTIONS]";

pub const EXAMPLES: &str = "\
Examples:
  fem-solve part.msh                  Solve -div grad u = 1, with u = 0 on the boundary
  fem-solve part.msh info             List the mesh's groups and the size of a run
  fem-solve part.msh init             Write part.toml, a problem file to fill in
  fem-solve part.toml --degree 4      Solve that problem at another degree
  fem-solve part.toml --adapt 1e-3    Refine until the estimated error is 0.1%
  fem-solve part.toml study           Give each result an error bar
  fem-solve part.msh --modes 6        Find the six lowest modes, with u = 0 on the boundary
  fem-solve part.msh bench            Time the operator and Jacobi-preconditioned CG
  fem-solve part.msh --conductivity 52 --dirichlet hot=100 --robin air=750,20

F is a number or a formula in x, y, z and t, such as \"2*sin(pi*x)\". NAME and REGION are physical
groups, by name or number; the NAME `all` is the whole outer boundary. Flags win over the file.

Exit status: 0 solved, 2 input refused, 3 not converged, 1 anything else.";

/// Solves capacity du/dt - div(conductivity grad u) + reaction u = source on a Gmsh mesh
#[derive(Parser)]
#[command(
    version = VERSION,
    override_usage = USAGE,
    after_help = EXAMPLES,
    arg_required_else_help = true,
    args_override_self = true,
    disable_help_flag = true
)]
pub struct Arguments {
    /// A Gmsh mesh (.msh) or a problem file (.toml)
    pub input: PathBuf,
    /// Print this help
    // The long form of clap's help takes three lines for each option.
    #[arg(short, long, action = ArgAction::HelpShort)]
    help: (),
    /// What to do with it
    #[arg(value_enum, default_value_t = Action::Run)]
    pub action: Action,
    #[command(flatten, next_help_heading = "Problem")]
    pub physics: Physics,
    #[command(flatten, next_help_heading = "Time and modes")]
    pub regime: Regime,
    #[command(flatten, next_help_heading = "Mesh and accuracy")]
    pub accuracy: Accuracy,
    #[command(flatten, next_help_heading = "Solver")]
    pub machine: Machine,
    #[command(flatten, next_help_heading = "Output")]
    pub reporting: Reporting,
    /// The ranks that share the job.
    #[arg(skip)]
    pub comm: Comm,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Action {
    /// Solve, print a summary and write a result for ParaView
    Run,
    /// Describe the mesh, and the unknowns and memory that a run would take
    Info,
    /// Write a problem file that lists the mesh's groups
    Init,
    /// Solve on finer and finer meshes: orders of convergence, or error bars
    Study,
    /// Time the operator and Jacobi-preconditioned CG
    Bench,
}

#[derive(Args)]
pub struct Physics {
    /// Conductivity, everywhere or in a region; [a,b,c] is a diagonal tensor [default: 1]
    #[arg(long, value_name = "[REGION=]F", allow_hyphen_values = true)]
    pub conductivity: Vec<String>,
    /// Source per volume
    #[arg(long, value_name = "[REGION=]F", allow_hyphen_values = true)]
    pub source: Vec<String>,
    /// In place of a source: a total, spread evenly
    #[arg(long, value_name = "[REGION=]F", allow_hyphen_values = true)]
    pub power: Vec<String>,
    /// Coefficient of u [default: 0]
    #[arg(long, value_name = "[REGION=]F", allow_hyphen_values = true)]
    pub reaction: Vec<String>,
    /// Coefficient of du/dt [default: 1]
    #[arg(long, value_name = "[REGION=]F", allow_hyphen_values = true)]
    pub capacity: Vec<String>,
    /// Fix u on a boundary
    #[arg(long, value_name = "NAME=F")]
    pub dirichlet: Vec<String>,
    /// Let F per area flow in through a boundary
    #[arg(long, value_name = "NAME=F")]
    pub neumann: Vec<String>,
    /// Let H (AMBIENT - u) per area flow in through a boundary
    #[arg(long, value_name = "NAME=H,AMBIENT")]
    pub robin: Vec<String>,
    /// Change one of the problem file's [parameters]
    #[arg(long, value_name = "NAME=VALUE")]
    pub set: Vec<String>,
    /// Report the error against this solution
    #[arg(long, value_name = "F", allow_hyphen_values = true)]
    pub exact: Option<String>,
    /// Report u and its gradient at a point
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true)]
    pub probe: Vec<String>,
}

#[derive(Args)]
pub struct Regime {
    /// Follow u in time, from 0 to T
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    pub end: Option<String>,
    /// The time step
    #[arg(long, value_name = "DT", allow_hyphen_values = true)]
    pub step: Option<String>,
    /// The state at time 0 [default: 0]
    #[arg(long, value_name = "F", allow_hyphen_values = true)]
    pub initial: Option<String>,
    /// Time steps between result files [default: at most 100 files after the first]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub save_every: Option<String>,
    /// Find the lowest N eigenmodes
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub modes: Option<String>,
}

#[derive(Args)]
pub struct Accuracy {
    /// Polynomial degree, 1 to 8 [default: 2]
    #[arg(long, value_name = "P", allow_negative_numbers = true)]
    pub degree: Option<String>,
    /// Split every cell this many times
    #[arg(long, value_name = "R", allow_negative_numbers = true)]
    pub refine: Option<String>,
    /// Then split the cells where F is true
    #[arg(long, value_name = "F", allow_hyphen_values = true)]
    pub refine_where: Vec<String>,
    /// Rounds of --refine-where [default: 1]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub refine_levels: Option<String>,
    /// Refine until the estimated relative error in the energy norm is this small
    #[arg(long, value_name = "TOLERANCE", allow_hyphen_values = true)]
    pub adapt: Option<String>,
    /// Refine by the estimated error, but never past this many unknowns
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub max_dofs: Option<String>,
    /// The meshes that study solves on [default: 3]
    #[arg(long, value_name = "N")]
    pub levels: Option<usize>,
    /// Multiply the mesh's coordinates, as by 0.001 from millimetres to metres
    #[arg(long, value_name = "S", allow_hyphen_values = true)]
    pub scale: Option<String>,
    /// Revolve a 2D mesh about the y axis
    #[arg(long)]
    pub axisymmetric: bool,
    /// Join the sides that the mesh declares periodic
    #[arg(long)]
    pub periodic: bool,
}

#[derive(Args)]
pub struct Machine {
    /// Residual to reach, relative to the right-hand side [default: 1e-10]
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    pub tolerance: Option<String>,
    /// Give up after this many iterations [default: 10000]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub max_iterations: Option<String>,
    /// Where to solve; auto takes a usable GPU if the problem is large enough to gain
    #[arg(long, default_value = "auto", value_parser = choice(&[
        ("auto", Device::Auto), ("cpu", Device::Cpu), ("cuda", Device::Cuda),
    ]))]
    device: Device,
    /// CPU threads [default: one for each core that no other rank takes]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Preconditioner of conjugate gradients
    #[arg(long, value_name = "KIND", default_value = "multigrid", value_parser = choice(&[
        ("multigrid", Preconditioner::Multigrid),
        ("jacobi", Preconditioner::Jacobi),
        ("none", Preconditioner::None),
    ]))]
    preconditioner: Preconditioner,
    /// P+1 Gauss points, P+2, or P+1 Gauss-Lobatto points
    #[arg(long, value_name = "RULE", default_value = "gauss", value_parser = choice(&[
        ("gauss", Quadrature::Gauss), ("over", Quadrature::Over), ("lobatto", Quadrature::Lobatto),
    ]))]
    quadrature: Quadrature,
    /// How cells add into shared nodes; colored gives the same bits on every run
    #[arg(long, value_name = "HOW", default_value = "auto", value_parser = choice(&[
        ("auto", Scatter::Auto),
        ("colored", Scatter::Colored),
        ("atomic", Scatter::Atomic),
        ("duplicated", Scatter::Duplicated),
    ]))]
    scatter: Scatter,
    /// The operator that bench times
    #[arg(long, default_value = "laplace", value_parser = choice(&[
        ("laplace", Task::Laplace), ("bp1", Task::Bp1), ("bp3", Task::Bp3), ("bp5", Task::Bp5),
    ]))]
    pub task: Task,
}

#[derive(Args)]
pub struct Reporting {
    /// The file to write [default: output/<stem of INPUT>.vtu, or .pvd in time; for init, <stem of INPUT>.toml]
    #[arg(short, long, value_name = "PATH")]
    pub output: Option<PathBuf>,
    /// Write no result file
    #[arg(long, overrides_with = "output")]
    pub no_output: bool,
    /// Write subdivided linear cells, for viewers without Lagrange cells
    #[arg(long)]
    pub linear_cells: bool,
    /// Print one JSON document in place of the summary
    #[arg(long)]
    pub json: bool,
    /// Print no summary and no progress
    #[arg(short, long)]
    pub quiet: bool,
    /// Print each stage and iteration, and long tables in full
    #[arg(short, long, overrides_with = "quiet")]
    pub verbose: bool,
}

/// Parses one of a few words into a library type.
fn choice<T>(options: &'static [(&'static str, T)]) -> impl TypedValueParser<Value = T>
where
    T: Copy + Send + Sync,
{
    PossibleValuesParser::new(options.iter().map(|option| option.0)).try_map(|word| {
        options.iter().find(|option| option.0 == word).map(|option| option.1).ok_or("not listed")
    })
}

impl Arguments {
    pub fn has_problem_file(&self) -> bool {
        self.input.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
    }

    /// The input's file name, with another extension.
    pub fn named_after_input(&self, extension: &str) -> PathBuf {
        PathBuf::from(self.input.file_name().unwrap_or_default()).with_extension(extension)
    }

    pub fn settings(&self) -> Settings {
        let Machine { device, preconditioner, quadrature, scatter, .. } = self.machine;
        Settings { device, preconditioner, quadrature, scatter, comm: self.comm }
    }
}
