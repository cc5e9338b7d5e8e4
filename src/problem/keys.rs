//! The keys of a problem file. The reader, its messages and the JSON schema all follow this tree.

use Kind::*;

pub(super) struct Key {
    pub(super) name: &'static str,
    pub(super) kind: Kind,
    pub(super) meaning: &'static str,
    pub(super) is_required: bool,
}

/// What a key holds.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Text,
    Switch,
    /// A number or a formula.
    Value,
    /// A value, a list of values, or a list of such lists.
    Tensor,
    /// A list of lists of values.
    Points,
    Table(&'static [Key]),
    /// A list of tables, or a lone one.
    Tables(&'static [Key]),
    /// A table whose keys the user chooses.
    Named(&'static Kind),
}

const fn optional(name: &'static str, kind: Kind, meaning: &'static str) -> Key {
    Key { name, kind, meaning, is_required: false }
}

const fn required(name: &'static str, kind: Kind, meaning: &'static str) -> Key {
    Key { is_required: true, ..optional(name, kind, meaning) }
}

pub(super) const TOP: &[Key] = &[
    required("mesh", Text, "The Gmsh file, relative to this one"),
    optional("degree", Value, "Polynomial degree of the elements, 1 to 8. Default: 2"),
    optional("refine", Value, "Rounds in which every cell is split. Default: 0"),
    optional("scale", Value, "Multiplies the mesh's coordinates. Default: 1"),
    optional("axisymmetric", Switch, "Revolves a 2D mesh about the y axis"),
    optional("periodic", Switch, "Joins the sides that the mesh declares periodic"),
    optional("exact", Value, "A known solution, against which the error is reported"),
    optional("probes", Points, "Points at which to report u and its gradient, after `scale`"),
    optional("parameters", Named(&Value), "Names for formulas to use"),
    optional("material", Table(MATERIAL), "Holds wherever a region says nothing else"),
    optional("region", Named(&Table(MATERIAL)), "Materials, by physical group"),
    optional("boundary", Named(&Table(BOUNDARY)), "Conditions, by physical group or on `all`"),
    optional("solver", Table(SOLVER), "When conjugate gradients stop"),
    optional("adapt", Table(ADAPT), "Refines by the estimated error, until either limit"),
    optional("refine_where", Tables(REFINE_WHERE), "Splits some cells before the solve"),
    optional("time", Table(TIME), "Follows u in time"),
    optional("eigen", Table(EIGEN), "Finds the lowest eigenmodes"),
];

const MATERIAL: &[Key] = &[
    optional("conductivity", Tensor, "A value, a diagonal, or the rows of a tensor. Default: 1"),
    optional("reaction", Value, "Coefficient of u. Default: 0"),
    optional("source", Value, "Amount per volume. Default: 0"),
    optional("power", Value, "In place of `source`: a total, spread evenly"),
    optional("capacity", Value, "Coefficient of du/dt. Default: 1"),
];

const BOUNDARY: &[Key] = &[
    optional("dirichlet", Value, "Fixes u"),
    optional("neumann", Value, "Inflow per area"),
    optional("robin", Table(ROBIN), "An inflow per area of h (ambient - u)"),
];

const ROBIN: &[Key] = &[
    required("h", Value, "The transfer coefficient"),
    required("ambient", Value, "The value of u outside"),
];

const SOLVER: &[Key] = &[
    optional("tolerance", Value, "Relative residual to reach. Default: 1e-10"),
    optional("max_iterations", Value, "Iterations after which the run fails. Default: 10000"),
];

const ADAPT: &[Key] = &[
    optional("tolerance", Value, "Estimated relative error in the energy norm to reach"),
    optional("max_dofs", Value, "Unknowns that are never exceeded"),
];

const REFINE_WHERE: &[Key] = &[
    optional("where", Value, "Splits the cells where this is true at a corner or the centre"),
    optional("group", Value, "Or splits the cells that share a vertex with this group"),
    optional("levels", Value, "Rounds of splitting. Default: 1"),
];

const TIME: &[Key] = &[
    required("end", Value, "The last time. The first is 0"),
    required("step", Value, "The time step"),
    optional("initial", Value, "u at time 0. Default: 0"),
    optional("save_every", Value, "Steps between result files. Default: at most 100 files"),
];

const EIGEN: &[Key] = &[required("count", Value, "How many modes")];

/// Where each table's keys belong, for one that turns up elsewhere.
pub(super) const HOMES: &[(&[Key], &str)] = &[
    (TOP, "at the top, above the first [table]"),
    (MATERIAL, "under [material] or [region.NAME]"),
    (BOUNDARY, "under [boundary.NAME]"),
    (ROBIN, "in `robin = { h = ..., ambient = ... }`"),
    (SOLVER, "under [solver]"),
    (ADAPT, "under [adapt]"),
    (REFINE_WHERE, "under [[refine_where]]"),
    (TIME, "under [time]"),
    (EIGEN, "under [eigen]"),
];

/// What people call some keys, which no search for a slip of the pen would find.
pub(super) const OTHER_NAMES: &[(&[&str], &str)] = &[
    (&["k", "lambda", "permittivity", "diffusivity"], "conductivity"),
    (&["density", "specific_heat", "cp"], "capacity"),
    (&["temperature", "potential", "voltage", "value", "u"], "dirichlet"),
    (&["flux", "heat_flux", "inflow"], "neumann"),
    (&["convection"], "robin"),
    (&["order"], "degree"),
    (&["dt"], "step"),
    (&["modes"], "count"),
];
