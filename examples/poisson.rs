//! The whole job from Rust: the torsion of a square bar, checked against its Fourier series.

use fem_solve::output::{CellStyle, write_vtu};
use fem_solve::{Mesh, Problem, Settings, solve};

fn main() -> fem_solve::Result<()> {
    let mesh = Mesh::lattice(&[8, 8], 1, |point| point)?;
    let problem = Problem::on(mesh).degree(6).source(1).dirichlet("all", 0).build()?;
    let solution = solve(&problem, &Settings::default(), &mut ())?;

    let centre = solution.at(&[[0.5, 0.5, 0.0]])[0].expect("the centre is in the mesh");
    println!("integral {:.9}, centre {:.9}", solution.report.integral, centre.value);
    assert!((solution.report.integral - 0.035_144_253_7).abs() < 1e-8);
    assert!((centre.value - 0.073_671_353_3).abs() < 1e-8);
    write_vtu("output/poisson.vtu", solution.picture()?, CellStyle::Lagrange)
}
