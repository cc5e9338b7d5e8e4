//! Hands the flags that state a problem to the library's builder.

use fem_solve::problem::{ALL, Problem, ProblemBuilder, Value};
use fem_solve::{Error, Result};

use super::arguments::{Action, Arguments, Physics};

type Setter = fn(ProblemBuilder, Value) -> ProblemBuilder;
type GroupSetter = fn(ProblemBuilder, &str, Value) -> ProblemBuilder;

/// Reads the input, and lays the flags over it.
pub fn problem(arguments: &Arguments) -> Result<Problem> {
    let builder = match arguments.action {
        _ if arguments.has_problem_file() => ProblemBuilder::read(&arguments.input)?,
        Action::Run | Action::Study => {
            defaults(ProblemBuilder::on_mesh_file(&arguments.input), arguments)
        }
        _ => ProblemBuilder::on_mesh_file(&arguments.input),
    };
    let builder = materials(options(builder, arguments), &arguments.physics);
    conditions(builder, &arguments.physics)?.build()
}

/// A mesh alone gets a unit source and u = 0 around it, until flags say otherwise.
fn defaults(builder: ProblemBuilder, arguments: &Arguments) -> ProblemBuilder {
    let Arguments { physics, regime, .. } = arguments;
    if [&physics.dirichlet, &physics.neumann, &physics.robin].iter().any(|list| !list.is_empty()) {
        return builder;
    }
    let builder = builder.dirichlet(ALL, Value::from(0).at("the default condition u = 0"));
    match physics.source.is_empty() && physics.power.is_empty() && regime.modes.is_none() {
        true => builder.source(1),
        false => builder,
    }
}

fn options(mut builder: ProblemBuilder, arguments: &Arguments) -> ProblemBuilder {
    let Arguments { physics, regime, accuracy, machine, .. } = arguments;
    let options: [(_, _, Setter); _] = [
        ("--degree", &accuracy.degree, ProblemBuilder::degree),
        ("--refine", &accuracy.refine, ProblemBuilder::refine),
        ("--refine-levels", &accuracy.refine_levels, ProblemBuilder::refine_levels),
        ("--adapt", &accuracy.adapt, ProblemBuilder::adapt_tolerance),
        ("--max-dofs", &accuracy.max_dofs, ProblemBuilder::max_dofs),
        ("--scale", &accuracy.scale, ProblemBuilder::scale),
        ("--exact", &physics.exact, ProblemBuilder::exact),
        ("--end", &regime.end, ProblemBuilder::time_end),
        ("--step", &regime.step, ProblemBuilder::time_step),
        ("--initial", &regime.initial, ProblemBuilder::initial),
        ("--save-every", &regime.save_every, ProblemBuilder::save_every),
        ("--modes", &regime.modes, ProblemBuilder::modes),
        ("--tolerance", &machine.tolerance, ProblemBuilder::tolerance),
        ("--max-iterations", &machine.max_iterations, ProblemBuilder::max_iterations),
    ];
    for (flag, text, set) in options {
        if let Some(text) = text {
            builder = set(builder, Value::from(text).at(flag));
        }
    }
    for condition in &accuracy.refine_where {
        builder = builder.refine_where(Value::from(condition).at("--refine-where"), 1);
    }
    for point in &physics.probe {
        builder = builder.probe(Value::from(items(point)).at(&format!("--probe {point}")));
    }
    if accuracy.axisymmetric {
        builder = builder.axisymmetric();
    }
    if accuracy.periodic { builder.periodic() } else { builder }
}

fn materials(mut builder: ProblemBuilder, physics: &Physics) -> ProblemBuilder {
    use ProblemBuilder as B;
    let coefficients: [(_, _, Setter, GroupSetter); _] = [
        ("--conductivity", &physics.conductivity, B::conductivity, B::conductivity_in),
        ("--source", &physics.source, B::source, B::source_in),
        ("--power", &physics.power, B::power, B::power_in),
        ("--reaction", &physics.reaction, B::reaction, B::reaction_in),
        ("--capacity", &physics.capacity, B::capacity, B::capacity_in),
    ];
    for (flag, texts, everywhere, in_region) in coefficients {
        for text in texts {
            builder = match name_and_value(text) {
                Some((name, text)) => in_region(builder, name, tensor(text).at(&place(flag, name))),
                None => everywhere(builder, tensor(text).at(flag)),
            };
        }
    }
    builder
}

fn conditions(mut builder: ProblemBuilder, physics: &Physics) -> Result<ProblemBuilder> {
    let named: [(_, _, _, GroupSetter); 3] = [
        ("--set", "k0=52", &physics.set, ProblemBuilder::set),
        ("--dirichlet", "all=0", &physics.dirichlet, ProblemBuilder::dirichlet),
        ("--neumann", "top=5", &physics.neumann, ProblemBuilder::neumann),
    ];
    for (flag, example, texts, set) in named {
        for text in texts {
            let malformed =
                || Error::input(place(flag, text), format!("expected NAME=VALUE, as in {example}"));
            let (name, text) = name_and_value(text).ok_or_else(malformed)?;
            builder = set(builder, name, Value::from(text).at(&place(flag, name)));
        }
    }
    for text in &physics.robin {
        let parts =
            name_and_value(text).map(|(name, values)| (name, <[_; 2]>::try_from(items(values))));
        let Some((name, Ok([h, ambient]))) = parts else {
            let cause = "expected NAME=H,AMBIENT, as in air=7.5,20";
            return Err(Error::input(place("--robin", text), cause));
        };
        let part = |text: &str, part| Value::from(text).at(&format!("--robin {name}: {part}"));
        builder = builder.robin(name, part(h, "h"), part(ambient, "ambient"));
    }
    Ok(builder)
}

fn place(flag: &str, name: &str) -> String {
    format!("{flag} {name}")
}

/// Splits at the last `=` that is not part of a comparison. A formula has no other.
fn name_and_value(text: &str) -> Option<(&str, &str)> {
    let mut splits = text.rmatch_indices('=').map(|(at, _)| (&text[..at], &text[at + 1..]));
    splits.find(|(name, value)| !name.ends_with(['<', '>', '!', '=']) && !value.starts_with('='))
}

/// Splits at the commas that are outside all brackets.
fn items(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let separates = |character| {
        depth +=
            i32::from(matches!(character, '(' | '[')) - i32::from(matches!(character, ')' | ']'));
        character == ',' && depth == 0
    };
    text.split(separates).collect()
}

/// A formula, a list in square brackets, or a list of such lists.
fn tensor(text: &str) -> Value {
    fn list(text: &str) -> Option<Vec<&str>> {
        text.trim().strip_prefix('[')?.strip_suffix(']').map(items)
    }
    let row = |text| list(text).map_or(Value::from(text), Value::from);
    list(text).map_or(text.into(), |rows| Vec::from_iter(rows.into_iter().map(row)).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comparisons_and_calls_are_not_split() {
        assert_eq!(name_and_value("x>=1 and y==2"), None);
        assert_eq!(name_and_value("T=20=if(x<=1,2,3)"), Some(("T=20", "if(x<=1,2,3)")));
        assert_eq!(items("max(1,x),[2,3],4"), ["max(1,x)", "[2,3]", "4"]);
    }
}
