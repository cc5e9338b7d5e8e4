//! The `init` action.

use std::path::{Component, Path, PathBuf};

use fem_solve::mesh::Mesh;
use fem_solve::problem::{ALL, Problem};
use fem_solve::{Error, Result};
use serde_json::json;

use super::arguments::Arguments;
use super::console::Console;
use super::text::{measure, number, significant};
use super::{flags, interrupt};

const MATERIAL: &str = r#"
# Any value may be a formula in x, y, z and these parameters, such as "k0*(1 + x^2)".
[parameters]
# k0 = 52

# Holds wherever a region says nothing else.
[material]
# conductivity = 1  # or [kx, ky, kz], or the rows of a symmetric tensor
# source = 0        # per volume
# capacity = 1      # multiplies du/dt: for heat, density times specific heat
"#;

// Each line names its group. Under a commented heading, it would join another table if the user
// took the `#` from it alone.
const REGIONS: &str = "\n[region]\n";
const REGION: [&str; 2] = ["conductivity = 1", "source = 0    # or a total: power = 10"];

const BOUNDARIES: &str = "
# `dirichlet` fixes u. Or else `neumann`, and h (ambient - u) of `robin`, flow in per area.
# A boundary with no condition is insulated.
[boundary]
";
const BOUNDARY: [&str; 3] = ["dirichlet = 0", "neumann = 0", "robin = { h = 10, ambient = 20 }"];

const CHOICES: &str = "
# Refines where the estimated error is, until either limit is reached.
# [adapt]
# tolerance = 1e-3
# max_dofs = 1000000

# Or follows u in time. Any value may then depend on t.
# [time]
# end = 60
# step = 0.5
# initial = 0

# Or finds the lowest eigenmodes, with or without [adapt].
# [eigen]
# count = 6
";

pub fn init(arguments: &Arguments, console: &Console) -> Result<()> {
    if arguments.has_problem_file() {
        return Err(Error::input(
            arguments.input.display(),
            "init takes a mesh, not a problem file",
        ));
    }
    let named = || arguments.named_after_input("toml");
    let path = arguments.reporting.output.clone().unwrap_or_else(named);
    if path.symlink_metadata().is_ok() {
        return Err(Error::input(path.display(), "already exists; name another with --output"));
    }
    let problem = flags::problem(arguments)?;
    console.warn(problem.mesh.warnings());
    interrupt::check_destination(&path, &problem.inputs)?;
    let mesh_path = seen_from(&path, &arguments.input)
        .map_err(|source| Error::Write { path: path.clone(), source })?;
    let text =
        settings(&mesh_path, &problem, arguments) + MATERIAL + &groups(&problem.mesh) + CHOICES;
    interrupt::save(&path, |out| out.write_all(text.as_bytes()))?;

    let name = path.display().to_string();
    let document = json!({ "outputs": [name], "warnings": problem.mesh.warnings() });
    let word = shlex::try_quote(&name).expect("a file that was written has no NUL in its name");
    console.result(&document, || format!("Wrote {name}. Edit it, then run: fem-solve {word}\n"))
}

/// The path of `target` relative to the folder of `file`.
fn seen_from(file: &Path, target: &Path) -> std::io::Result<PathBuf> {
    let folder = |path: &Path| Path::new(".").join(path).with_file_name("").canonicalize();
    let (from, to) = (folder(file)?, folder(target)?);
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let folders: PathBuf = match shared {
        0 | 1 => to,
        _ => up.chain(to.components().skip(shared)).collect(),
    };
    Ok(folders.join(target.file_name().unwrap_or_default()))
}

fn settings(mesh_path: &Path, problem: &Problem, arguments: &Arguments) -> String {
    let (mesh, given) = (&problem.mesh, &arguments.accuracy);
    let [low, high] = mesh.bounding_box();
    let centre = [0, 1, 2].map(|axis| significant(low[axis].midpoint(high[axis]), 9)).join(", ");
    let scale = given.scale.as_deref().map_or("0.001".to_owned(), |text| {
        text.parse().map_or_else(|_| quoted(text), |scale: f64| format!("{scale:?}"))
    });
    let mut lines = vec![
        (true, format!("degree = {}", problem.degree), "1 to 8"),
        (problem.refine > 0, format!("refine = {}", problem.refine.max(1)), "splits every cell"),
        (given.scale.is_some(), format!("scale = {scale}"), "multiplies the coordinates"),
        (given.periodic, "periodic = true".to_owned(), "joins the mesh's periodic sides"),
        (false, format!("probes = [[{centre}]]"), "points at which to report u"),
    ];
    if mesh.dimension() == 2 {
        lines.push((given.axisymmetric, "axisymmetric = true".to_owned(), "about the y axis"));
    }
    let lines = lines.into_iter().map(|(active, setting, meaning)| {
        format!("{:24}  # {meaning}\n", if active { setting } else { format!("# {setting}") })
    });
    format!(
        "# -div(conductivity grad u) + reaction u = source\n\nmesh = {}\n{}",
        quoted(&mesh_path.to_string_lossy()),
        lines.collect::<String>()
    )
}

/// The keys of each group that can take some, commented out.
fn groups(mesh: &Mesh) -> String {
    let paragraph = |name: &str, about: &str, settings: &[&str]| {
        let lines = settings.iter().map(|setting| format!("# {name}.{setting}\n"));
        format!("\n## {name}: {about}\n{}", lines.collect::<String>())
    };
    let extents = mesh.statistics().groups;
    let paragraphs = |dimension: usize, settings: &[&str]| -> String {
        let groups = mesh.groups().iter().zip(&extents);
        let groups =
            groups.filter(|(group, extent)| group.dimension == dimension && extent.elements > 0);
        let texts = groups.map(|(group, extent)| {
            let size = number(extent.size);
            let about = format!("number {}, {} {size}", group.tag, measure(dimension));
            paragraph(&key(&group.key()), &about, settings)
        });
        texts.collect()
    };
    let has_outside = mesh.face_labels().iter().any(|label| label.outer);
    let outside = has_outside
        .then(|| paragraph(ALL, "the outer boundary, wherever no group speaks", &BOUNDARY));
    [
        REGIONS,
        &paragraphs(mesh.dimension(), &REGION),
        BOUNDARIES,
        &paragraphs(mesh.dimension() - 1, &BOUNDARY),
        &outside.unwrap_or_default(),
    ]
    .concat()
}

fn key(name: &str) -> String {
    toml_writer::ToTomlKey::to_toml_key(name)
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}
