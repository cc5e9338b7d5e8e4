//! Turns what a builder collected into a problem, or refuses it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::builder::{MeshSource, Refinement};
use super::field::{Field, Range};
use super::{Adapt, Problem, ProblemBuilder, RefineWhere, Target, Value, assign, axes, regime};
use crate::basis::MAX_DEGREE;
use crate::formula::Parameters;
use crate::mesh::{Mesh, ReadOptions};
use crate::spelling::nearest;
use crate::{Error, Result};

const DEFAULT_DEGREE: usize = 2;
const DEFAULT_TOLERANCE: f64 = 1e-10;
const DEFAULT_MAX_ITERATIONS: usize = 10_000;

/// The most parameters that a problem may have.
const MAX_PARAMETERS: usize = 1000;

pub(super) fn problem(builder: &ProblemBuilder) -> Result<Problem> {
    // What needs no mesh comes first, so that a slip is refused before a long read.
    let parameters = &parameters(builder)?;
    let options = &builder.options;
    let count = |value: &Option<Value>, least| {
        value.as_ref().map(|value| value.count(parameters, least)).transpose()
    };
    let fraction =
        |value: &Option<Value>| value.as_ref().map(|value| value.fraction(parameters)).transpose();
    let degree = options.degree.as_ref().map_or(Ok(DEFAULT_DEGREE), |v| degree(v, parameters))?;
    let refine = count(&options.refine, 0)?.unwrap_or(0);
    let tolerance = fraction(&options.tolerance)?.unwrap_or(DEFAULT_TOLERANCE);
    let max_iterations = count(&options.max_iterations, 1)?.unwrap_or(DEFAULT_MAX_ITERATIONS);
    let adapt = match (fraction(&options.adapt_tolerance)?, count(&options.max_dofs, 1)?) {
        (None, None) => None,
        (tolerance, max_dofs) => Some(Adapt { tolerance, max_dofs }),
    };
    let regime = regime::choose(options, parameters)?;
    let exact = options.exact.as_ref().map(|v| v.field(parameters, Range::Finite)).transpose()?;

    let mesh = mesh(builder, parameters)?;
    let assigned = assign::resolve(&builder.assignments, &mesh, parameters, &regime)?;
    let probes = given_or(&builder.probes, &builder.file_probes)
        .map(|probe| axes::probe(probe, &mesh, parameters))
        .collect::<Result<_>>()?;
    let refine_where = refinements(builder, &mesh, parameters)?;

    let mut inputs = Vec::from_iter(builder.file.clone());
    if let MeshSource::File(path) = &builder.mesh {
        inputs.push(path.clone());
    }
    let mut problem = Problem {
        warnings: [mesh.warnings(), &assigned.warnings].concat(),
        mesh,
        degree,
        refine,
        exact,
        probes,
        materials: assigned.materials,
        conditions: assigned.conditions,
        regime,
        tolerance,
        max_iterations,
        adapt,
        refine_where,
        description: assigned.description,
        inputs,
    };
    regime::fit(&mut problem)?;
    Ok(problem)
}

fn given_or<'a, T>(given: &'a [T], from_file: &'a [T]) -> impl Iterator<Item = &'a T> {
    if given.is_empty() { from_file } else { given }.iter()
}

fn degree(value: &Value, parameters: &Parameters) -> Result<usize> {
    let number = value.number(parameters, Range::Finite)?;
    (1..=MAX_DEGREE).find(|&degree| degree as f64 == number).ok_or_else(|| {
        value.refuse(format!("must be a whole number from 1 to {MAX_DEGREE}, but is {number}"))
    })
}

/// Works out the parameters, each after those that it uses.
fn parameters(builder: &ProblemBuilder) -> Result<Parameters> {
    let mut values: BTreeMap<&str, &Value> =
        builder.parameters.iter().map(|(name, value)| (name.as_str(), value)).collect();
    if let Some(value) = values.values().nth(MAX_PARAMETERS) {
        return Err(value.refuse(format!("a problem may have at most {MAX_PARAMETERS} parameters")));
    }
    for (name, value) in &builder.overrides {
        if values.insert(name, value).is_none() {
            let known: Vec<_> = builder.parameters.keys().map(String::as_str).collect();
            let advice = match nearest(name, known.iter().copied()) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None if known.is_empty() => "define it under [parameters] in a problem file".into(),
                None => format!("the parameters are {}", known.join(", ")),
            };
            return Err(value.refuse(format!("no parameter is called `{name}`; {advice}")));
        }
    }

    let uses = |value: &Value| -> Vec<_> {
        let mentioned = Parameters::mentioned_in(value.as_text().unwrap_or_default());
        values.keys().copied().filter(|name| mentioned.contains(name)).collect()
    };
    let mut waiting: Vec<_> = values.iter().map(|(&name, value)| (name, uses(value))).collect();
    let mut parameters = Parameters::default();
    while !waiting.is_empty() {
        let Some(ready) = waiting.iter().position(|(_, uses)| uses.is_empty()) else {
            let names: Vec<_> = waiting.iter().map(|entry| entry.0).collect();
            let cause = format!("the definitions of {} go round in a circle", names.join(", "));
            return Err(values[names[0]].refuse(cause));
        };
        let (name, _) = waiting.remove(ready);
        let value = values[name];
        let formula = value.formula(&parameters)?;
        Field::new(formula.clone(), Range::Finite, &value.place, "")?;
        parameters.set(name, formula).map_err(|cause| value.refuse(cause))?;
        waiting.iter_mut().for_each(|(_, uses)| uses.retain(|&used| used != name));
    }
    Ok(parameters)
}

fn mesh(builder: &ProblemBuilder, parameters: &Parameters) -> Result<Arc<Mesh>> {
    let options = &builder.options;
    let (periodic, axisymmetric) = (options.periodic, options.axisymmetric);
    match &builder.mesh {
        MeshSource::File(path) => {
            let scale = options.scale.as_ref();
            let scale = scale.map_or(Ok(1.0), |scale| scale.number(parameters, Range::Positive))?;
            Mesh::read(path, &ReadOptions { scale, periodic, axisymmetric }).map(Arc::new)
        }
        MeshSource::Given(mesh) if options.scale.is_some() || periodic || axisymmetric => {
            let cause = "scale, periodic and axisymmetric take effect as a mesh is read; \
                         give them in its `ReadOptions`";
            Err(Error::input(mesh.name(), cause))
        }
        MeshSource::Given(mesh) => Ok(mesh.clone()),
    }
}

fn refinements(
    builder: &ProblemBuilder,
    mesh: &Mesh,
    parameters: &Parameters,
) -> Result<Vec<RefineWhere>> {
    let levels = builder.options.refine_levels.as_ref();
    let requests = given_or(&builder.refinements, &builder.file_refinements).map(|request| {
        Ok(RefineWhere {
            target: target(request, mesh, parameters)?,
            levels: levels.unwrap_or(&request.levels).count(parameters, 0)?,
            place: request.target.place.clone(),
        })
    });
    match (requests.collect::<Result<Vec<_>>>()?, levels) {
        (requests, Some(levels)) if requests.is_empty() => {
            Err(levels.refuse("counts rounds of local refinement, but none is asked for"))
        }
        (requests, _) => Ok(requests),
    }
}

fn target(request: &Refinement, mesh: &Mesh, parameters: &Parameters) -> Result<Target> {
    let value = &request.target;
    Ok(if request.by_group {
        let name = match value.as_text() {
            Some(name) => name.to_owned(),
            None => value.number(parameters, Range::Finite)?.to_string(),
        };
        Target::Group(assign::group_of_any_dimension(mesh, &name).map_err(|c| value.refuse(c))?)
    } else {
        let field = value.field(parameters, Range::Finite)?;
        if field.depends_on_time() {
            return Err(value.refuse("cannot use the time `t`: the mesh is refined only once"));
        }
        Target::Formula(field)
    })
}
