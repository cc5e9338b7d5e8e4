//! What the keys of a problem file mean to a builder.

use std::path::Path;

use super::builder::{Assignment, MeshSource, Options, Refinement, Setting};
use super::document::{self, Entry};
use super::{ProblemBuilder, Value, keys};
use crate::Result;

pub(super) fn read(path: &Path) -> Result<ProblemBuilder> {
    document::read(path, keys::TOP, |top| statement(path, top))
}

fn statement(path: &Path, top: &Entry) -> Result<ProblemBuilder> {
    let mesh = path.with_file_name(top.text_of("mesh"));
    let mut builder = ProblemBuilder::new(MeshSource::File(mesh));
    builder.file = Some(path.to_owned());
    builder.options = options(top)?;

    for (name, entry) in top.named("parameters") {
        builder.parameters.insert(name.to_owned(), entry.value()?);
    }
    for (probe, number) in top.list("probes").iter().zip(1..) {
        builder.file_probes.push(probe.called(format!("probe {number}")).value()?);
    }
    for entry in top.list("refine_where") {
        builder.file_refinements.push(refinement(&entry)?);
    }

    let mut assign = |group: Option<&str>, settings: Vec<Setting>| {
        let assignment =
            |setting| Assignment { group: group.map(str::to_owned), setting, from_file: true };
        builder.assignments.extend(settings.into_iter().map(assignment));
    };
    if let Some(entry) = top.get("material") {
        assign(None, material(&entry)?);
    }
    for (name, entry) in top.named("region") {
        assign(Some(name), material(&entry)?);
    }
    for (name, entry) in top.named("boundary") {
        assign(Some(name), condition(&entry)?);
    }
    Ok(builder)
}

fn options(top: &Entry) -> Result<Options> {
    let within = |table, name| top.get(table).map_or(Ok(None), |table| table.value_of(name));
    let options = Options {
        scale: top.value_of("scale")?,
        periodic: top.is_on("periodic"),
        axisymmetric: top.is_on("axisymmetric"),
        degree: top.value_of("degree")?,
        refine: top.value_of("refine")?,
        refine_levels: None,
        exact: top.value_of("exact")?,
        tolerance: within("solver", "tolerance")?,
        max_iterations: within("solver", "max_iterations")?,
        adapt_tolerance: within("adapt", "tolerance")?,
        max_dofs: within("adapt", "max_dofs")?,
        time_end: within("time", "end")?,
        time_step: within("time", "step")?,
        initial: within("time", "initial")?,
        save_every: within("time", "save_every")?,
        modes: within("eigen", "count")?,
    };
    match (top.get("adapt"), &options.adapt_tolerance, &options.max_dofs) {
        (Some(adapt), None, None) => Err(adapt.refuse("needs a `tolerance`, a `max_dofs` or both")),
        _ => Ok(options),
    }
}

fn material(table: &Entry) -> Result<Vec<Setting>> {
    let settings = [
        Some(Setting::Region(table.place())),
        table.value_of("conductivity")?.map(Setting::Conductivity),
        table.value_of("reaction")?.map(Setting::Reaction),
        table.value_of("source")?.map(Setting::Source),
        table.value_of("power")?.map(Setting::Power),
        table.value_of("capacity")?.map(Setting::Capacity),
    ];
    Ok(settings.into_iter().flatten().collect())
}

fn condition(table: &Entry) -> Result<Vec<Setting>> {
    let robin = match table.get("robin") {
        Some(robin) => robin.value_of("h")?.zip(robin.value_of("ambient")?),
        None => None,
    };
    let settings = [
        Some(Setting::Boundary(table.place())),
        table.value_of("dirichlet")?.map(Setting::Dirichlet),
        table.value_of("neumann")?.map(Setting::Neumann),
        robin.map(|(h, ambient)| Setting::Robin { h, ambient }),
    ];
    Ok(settings.into_iter().flatten().collect())
}

fn refinement(table: &Entry) -> Result<Refinement> {
    let levels = table.value_of("levels")?.unwrap_or(Value::from(1));
    match (table.value_of("where")?, table.value_of("group")?) {
        (Some(target), None) => Ok(Refinement { target, by_group: false, levels }),
        (None, Some(target)) => Ok(Refinement { target, by_group: true, levels }),
        _ => Err(table.refuse("needs either `where` or `group`")),
    }
}
