//! Collects the parts of a problem, from any source, without judging them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Problem, Value, file, validate};
use crate::Result;
use crate::mesh::Mesh;

/// States a [`Problem`]. Each method matches a key of the problem file, and wins over that key
/// in a file that was read. Nothing is checked until [`build`](Self::build).
///
/// ```no_run
/// use fem_solve::problem::ProblemBuilder;
///
/// let problem = ProblemBuilder::on_mesh_file("plate.msh")
///     .degree(3)
///     .conductivity(52.0)
///     .source_in("heater", "1e4*sin(pi*x)")
///     .dirichlet("hot", 100.0)
///     .robin("air", 750.0, 20.0)
///     .probe([0.6, 0.2])
///     .build()?;
/// # Ok::<(), fem_solve::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct ProblemBuilder {
    pub(super) mesh: MeshSource,
    /// The problem file that was read, if any.
    pub(super) file: Option<PathBuf>,
    pub(super) parameters: BTreeMap<String, Value>,
    /// New values for parameters that must exist.
    pub(super) overrides: Vec<(String, Value)>,
    pub(super) assignments: Vec<Assignment>,
    pub(super) options: Options,
    pub(super) probes: Vec<Value>,
    pub(super) refinements: Vec<Refinement>,
    /// What the file lists, which counts unless the lists above have entries.
    pub(super) file_probes: Vec<Value>,
    pub(super) file_refinements: Vec<Refinement>,
}

#[derive(Clone)]
pub(super) enum MeshSource {
    Given(Arc<Mesh>),
    File(PathBuf),
}

/// The settings that hold one value each.
#[derive(Clone, Default)]
pub(super) struct Options {
    pub(super) scale: Option<Value>,
    pub(super) periodic: bool,
    pub(super) axisymmetric: bool,
    pub(super) degree: Option<Value>,
    pub(super) refine: Option<Value>,
    pub(super) refine_levels: Option<Value>,
    pub(super) exact: Option<Value>,
    pub(super) tolerance: Option<Value>,
    pub(super) max_iterations: Option<Value>,
    pub(super) adapt_tolerance: Option<Value>,
    pub(super) max_dofs: Option<Value>,
    pub(super) time_end: Option<Value>,
    pub(super) time_step: Option<Value>,
    pub(super) initial: Option<Value>,
    pub(super) save_every: Option<Value>,
    pub(super) modes: Option<Value>,
}

/// One thing that is said about a group, or with no group about the whole mesh.
#[derive(Clone)]
pub(super) struct Assignment {
    pub(super) group: Option<String>,
    pub(super) setting: Setting,
    /// What a file says yields to what is said after it.
    pub(super) from_file: bool,
}

#[derive(Clone)]
pub(super) enum Setting {
    /// A `[region.NAME]` table, by its place. It sets nothing, but its name must exist.
    Region(String),
    Conductivity(Value),
    Reaction(Value),
    Source(Value),
    Power(Value),
    Capacity(Value),
    /// A `[boundary.NAME]` table, by its place. With nothing in it, the group is insulated.
    Boundary(String),
    Dirichlet(Value),
    Neumann(Value),
    Robin {
        h: Value,
        ambient: Value,
    },
}

#[derive(Clone)]
pub(super) struct Refinement {
    /// A formula, or with `by_group` the name of a group.
    pub(super) target: Value,
    pub(super) by_group: bool,
    pub(super) levels: Value,
}

/// Defines the methods that set one of the [`Options`].
macro_rules! options {
    ($($(#[$doc:meta])+ $name:ident;)+) => {$(
        $(#[$doc])+
        pub fn $name(mut self, value: impl Into<Value>) -> Self {
            self.options.$name = Some(value.into().at(stringify!($name)));
            self
        }
    )+};
}

/// Defines the pairs of methods that set a coefficient everywhere and in a region.
macro_rules! coefficients {
    ($($(#[$doc:meta])+ $name:ident, $name_in:ident => $setting:ident;)+) => {$(
        $(#[$doc])+
        pub fn $name(self, value: impl Into<Value>) -> Self {
            self.assign(None, Setting::$setting(value.into().at(stringify!($name))))
        }

        #[doc = concat!("As [`", stringify!($name), "`](Self::", stringify!($name), "), in one group of cells.")]
        pub fn $name_in(self, region: &str, value: impl Into<Value>) -> Self {
            let value = value.into().at(&format!("{} in {region}", stringify!($name)));
            self.assign(Some(region), Setting::$setting(value))
        }
    )+};
}

impl ProblemBuilder {
    pub(super) fn new(mesh: MeshSource) -> Self {
        Self {
            mesh,
            file: None,
            parameters: BTreeMap::new(),
            overrides: Vec::new(),
            assignments: Vec::new(),
            options: Options::default(),
            probes: Vec::new(),
            refinements: Vec::new(),
            file_probes: Vec::new(),
            file_refinements: Vec::new(),
        }
    }

    pub(super) fn on(mesh: impl Into<Arc<Mesh>>) -> Self {
        Self::new(MeshSource::Given(mesh.into()))
    }

    /// Starts a problem on a Gmsh file, which [`build`](Self::build) reads.
    pub fn on_mesh_file(path: impl AsRef<Path>) -> Self {
        Self::new(MeshSource::File(path.as_ref().to_owned()))
    }

    /// Starts from what a problem file says.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        file::read(path.as_ref())
    }

    /// Reads the mesh if need be, and checks the problem against it.
    pub fn build(&self) -> Result<Problem> {
        validate::problem(self)
    }

    options! {
        /// The polynomial degree, from 1 to 8. The default is 2.
        degree;
        /// The rounds of uniform refinement.
        refine;
        /// The rounds of every local refinement, in place of their own.
        refine_levels;
        /// A factor for the coordinates of a mesh file. Everything else sees the scaled ones.
        scale;
        /// A known solution, against which errors are measured.
        exact;
        /// The residual to reach, relative to the right-hand side. The default is 1e-10.
        tolerance;
        /// The iterations after which the solver gives up. The default is 10,000.
        max_iterations;
        /// Refines until the estimated relative error in the energy norm is this small.
        adapt_tolerance;
        /// Refines by the estimated error, but never past this many unknowns.
        max_dofs;
        /// Follows u in time, from 0 to this end.
        time_end;
        /// The time step. It is shortened if need be, so that a whole number of steps reach the end.
        time_step;
        /// The state at time 0. The default is 0.
        initial;
        /// The time steps between results. By default there are at most 100 results after the first.
        save_every;
        /// Finds this many of the lowest eigenmodes, as `count` under `[eigen]` does.
        modes;
    }

    coefficients! {
        /// The conductivity: one value, a list for a diagonal tensor, or a list of rows.
        conductivity, conductivity_in => Conductivity;
        /// The coefficient of u.
        reaction, reaction_in => Reaction;
        /// The source per volume.
        source, source_in => Source;
        /// In place of a source: a total that is spread evenly.
        power, power_in => Power;
        /// The coefficient of du/dt.
        capacity, capacity_in => Capacity;
    }

    /// Joins the periodic pairs of a mesh file.
    pub fn periodic(mut self) -> Self {
        self.options.periodic = true;
        self
    }

    /// Takes a 2D mesh file as the section of a body of revolution: x is the radius, y the axis.
    pub fn axisymmetric(mut self) -> Self {
        self.options.axisymmetric = true;
        self
    }

    /// Defines a name for formulas to use.
    pub fn parameter(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.parameters.insert(name.to_owned(), value.into().at(&format!("parameter {name}")));
        self
    }

    /// Changes a parameter. Unlike [`parameter`](Self::parameter), it catches a misspelt name.
    pub fn set(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.overrides.push((name.to_owned(), value.into().at(&format!("parameter {name}"))));
        self
    }

    /// Fixes u on a group of faces, or on [`ALL`](super::ALL).
    pub fn dirichlet(self, boundary: &str, value: impl Into<Value>) -> Self {
        let value = value.into().at(&format!("dirichlet on {boundary}"));
        self.assign(Some(boundary), Setting::Dirichlet(value))
    }

    /// Lets `inflow` per area enter through a group of faces, or through [`ALL`](super::ALL).
    pub fn neumann(self, boundary: &str, inflow: impl Into<Value>) -> Self {
        let inflow = inflow.into().at(&format!("neumann on {boundary}"));
        self.assign(Some(boundary), Setting::Neumann(inflow))
    }

    /// Lets `h (ambient - u)` per area enter, in addition to any [`neumann`](Self::neumann) inflow.
    pub fn robin(self, boundary: &str, h: impl Into<Value>, ambient: impl Into<Value>) -> Self {
        let h = h.into().at(&format!("robin h on {boundary}"));
        let ambient = ambient.into().at(&format!("robin ambient on {boundary}"));
        self.assign(Some(boundary), Setting::Robin { h, ambient })
    }

    /// Reports the solution at a point. Probes given here replace those of a file.
    pub fn probe(mut self, point: impl Into<Value>) -> Self {
        self.probes.push(point.into().at(&format!("probe {}", self.probes.len() + 1)));
        self
    }

    /// Splits, `levels` times, the cells where `condition` is true at a corner or the centre.
    /// Local refinements given here replace those of a file.
    pub fn refine_where(self, condition: impl Into<Value>, levels: impl Into<Value>) -> Self {
        self.refinement(condition.into().at("refine_where"), false, levels.into())
    }

    /// As [`refine_where`](Self::refine_where), for the cells that share a vertex with `group`.
    pub fn refine_near(self, group: &str, levels: impl Into<Value>) -> Self {
        self.refinement(Value::from(group).at("refine_near"), true, levels.into())
    }

    fn refinement(mut self, target: Value, by_group: bool, levels: Value) -> Self {
        self.refinements.push(Refinement { target, by_group, levels: levels.at("levels") });
        self
    }

    fn assign(mut self, group: Option<&str>, setting: Setting) -> Self {
        let group = group.map(str::to_owned);
        self.assignments.push(Assignment { group, setting, from_file: false });
        self
    }
}
