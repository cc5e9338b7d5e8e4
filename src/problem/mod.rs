//! What is to be solved: a mesh with its materials and conditions, checked against each other.
//!
//! A problem file, command-line flags and Rust code all fill in a [`ProblemBuilder`], whose
//! [`build`](ProblemBuilder::build) is the one place where a problem is validated.

mod assign;
mod axes;
mod builder;
mod conductivity;
mod document;
mod field;
mod file;
mod keys;
mod regime;
mod schema;
mod validate;
mod value;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use builder::ProblemBuilder;
pub use conductivity::{Conductivity, Tensor};
pub use field::Field;
pub use regime::{Modes, Regime, Time};
pub use schema::schema;
pub use value::Value;

use crate::Result;
use crate::mesh::{Mesh, Point};

pub use crate::mesh::ALL;

/// The equation `capacity du/dt - div(conductivity grad u) + reaction u = source` on a mesh.
#[derive(Clone)]
#[non_exhaustive]
pub struct Problem {
    /// The mesh, before any refinement.
    pub mesh: Arc<Mesh>,
    /// The polynomial degree of the elements.
    pub degree: usize,
    /// The rounds of uniform refinement.
    pub refine: usize,
    /// A known solution, against which errors are measured.
    pub exact: Option<Field>,
    /// The points at which the solution is reported.
    pub probes: Vec<Probe>,
    /// The material of each of the mesh's cell labels.
    pub materials: Vec<Material>,
    /// The condition on each of the mesh's face labels.
    pub conditions: Vec<Condition>,
    /// What is asked of the equation.
    pub regime: Regime,
    /// The residual to reach, relative to the right-hand side.
    pub tolerance: f64,
    /// The iterations after which the solver gives up.
    pub max_iterations: usize,
    /// When to stop refining by the estimated error. Without it, there is one solve.
    pub adapt: Option<Adapt>,
    /// The local refinements that follow the uniform ones, in order.
    pub refine_where: Vec<RefineWhere>,
    /// What was accepted but may not be meant, the mesh's warnings included.
    pub warnings: Vec<String>,
    /// The materials and conditions in words, as pairs such as `("boundary hot", "u = 100")`.
    pub description: Vec<(String, String)>,
    /// The files that the problem was read from.
    pub inputs: Vec<PathBuf>,
}

impl Problem {
    /// Starts a problem on `mesh`, with conductivity 1, no source and an insulated boundary.
    pub fn on(mesh: impl Into<Arc<Mesh>>) -> ProblemBuilder {
        ProblemBuilder::on(mesh)
    }

    /// Reads a problem file and its mesh. To change it first, use [`ProblemBuilder::read`].
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        ProblemBuilder::read(path)?.build()
    }

    /// The coefficients of u and its derivatives.
    pub(crate) fn coefficients(&self) -> impl Iterator<Item = &Field> {
        let in_cells = self.materials.iter().flat_map(|material| {
            let conductivities = material.conductivity.entries().map(|entry| entry.2);
            conductivities.chain([&material.reaction, &material.capacity])
        });
        in_cells.chain(self.conditions.iter().filter_map(|c| Some(&c.robin.as_ref()?.h)))
    }

    /// The sources and boundary values, which drive the solution.
    fn data(&self) -> impl Iterator<Item = &Field> {
        let boundary_values = self.conditions.iter().flat_map(|condition| {
            let ambient = condition.robin.as_ref().filter(|r| !r.h.is_zero()).map(|r| &r.ambient);
            [condition.dirichlet.as_ref(), condition.neumann.as_ref(), ambient]
        });
        let sources = self.materials.iter().map(|material| material.source.field());
        sources.chain(boundary_values.flatten())
    }
}

/// A point at which the solution is reported.
#[derive(Clone, Debug)]
pub struct Probe {
    /// The position, in the axes of the mesh file.
    pub point: Point,
    /// Where it was asked for, for messages.
    pub place: String,
}

/// The coefficients in a set of cells.
#[derive(Clone, Debug, PartialEq)]
pub struct Material {
    /// Multiplies the gradient.
    pub conductivity: Conductivity,
    /// Multiplies u. Never negative.
    pub reaction: Field,
    /// The right-hand side.
    pub source: Source,
    /// Multiplies du/dt. Always positive.
    pub capacity: Field,
}

/// The right-hand side of the equation.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// An amount per volume.
    Density(Field),
    /// A total, spread evenly. Every cell of the group has this same source.
    Power {
        /// The total, which does not depend on position.
        total: Field,
        /// The index of the mesh's group that shares it, or `None` for the whole mesh.
        group: Option<usize>,
    },
}

impl Source {
    /// The density or the total.
    pub fn field(&self) -> &Field {
        match self {
            Self::Density(field) | Self::Power { total: field, .. } => field,
        }
    }
}

/// What holds on a set of faces: `dirichlet` alone, or the sum of the others. Without any, an
/// outer face is insulated.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Condition {
    /// The value of u.
    pub dirichlet: Option<Field>,
    /// Conductivity du/dn, with n outward: a positive value flows in.
    pub neumann: Option<Field>,
    /// An inflow that depends on u.
    pub robin: Option<Robin>,
}

/// The inflow `h (ambient - u)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Robin {
    /// The transfer coefficient. Never negative.
    pub h: Field,
    /// The value outside.
    pub ambient: Field,
}

/// The limits of the adaptive loop, of which at least one is given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Adapt {
    /// The estimated relative error in the energy norm that is good enough.
    pub tolerance: Option<f64>,
    /// The unknowns that are never exceeded.
    pub max_dofs: Option<usize>,
}

/// A request to refine part of the mesh before solving.
#[derive(Clone, Debug)]
pub struct RefineWhere {
    /// The cells to split.
    pub target: Target,
    /// The rounds of splitting.
    pub levels: usize,
    /// Where it was asked for, for messages.
    pub place: String,
}

/// The cells that a [`RefineWhere`] splits.
#[derive(Clone, Debug)]
pub enum Target {
    /// Those where the formula is not zero at a corner or the centre.
    Formula(Field),
    /// Those that share a vertex with the mesh's group of this index.
    Group(usize),
}
