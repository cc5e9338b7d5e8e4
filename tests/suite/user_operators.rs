//! Operators written as a step at a quadrature point.

use std::sync::Arc;

use approx::assert_relative_eq;
use fem_solve::Error;
use fem_solve::device::{Cpu, Vector};
use fem_solve::mesh::{Forest, Mesh, Point};
use fem_solve::operator::{Executor, Helmholtz, Jet, Operator, Options, Site, Step};
use fem_solve::solver::{Cg, Identity};
use fem_solve::space::Space;
use nalgebra::Vector3;

/// The unit cube with warped inner vertices and hanging nodes.
fn cube<B: Executor>(backend: &B, fixed: &[&str]) -> Arc<Space> {
    let warp =
        |[x, y, z]: Point| [x + x * (1.0 - x) * y * z / 2.0, y, z + z * (1.0 - z) * x * y / 3.0];
    let forest =
        Forest::new(Mesh::lattice(&[3, 2, 2], 1, warp).unwrap()).refined(|leaf| leaf % 5 == 0);
    Space::continuous(backend, forest.unwrap(), 3, fixed).unwrap()
}

/// The form of `step` with `u = x + 2y` and `v = yz`. Its one field is `z^2`.
fn form<B: Executor>(backend: &B, step: impl Step) -> f64 {
    let space = cube(backend, &[]);
    let field = space.interpolate(|[_, _, z]| z * z);
    let operator = Operator::new(backend, &space, step, &[&field], Options::default()).unwrap();
    let u =
        Vector::from_vec(backend, "u", [space.dofs()], space.interpolate(|[x, y, _]| x + 2.0 * y));
    let mut product = operator.vector("product").unwrap();
    operator.apply(&u.unwrap(), &mut product).unwrap();
    let v = space.interpolate(|[_, y, z]| y * z);
    product.into_vec().unwrap().iter().zip(v).map(|(a, b)| a * b).sum()
}

crate::on_both_backends! {
    fn steps_give_the_integrals_worked_out_by_hand(backend: Executor) {
        let none = Vector3::zeros();
        let cases = [
            (form(backend, Helmholtz::LAPLACE), 1.0),
            (form(backend, Helmholtz::MASS), 11.0 / 24.0),
            (form(backend, |_: &Site, u: Jet| Jet { value: 24.0 * u.value, ..u }), 12.0),
            (form(backend, |at: &Site, u: Jet| Jet { value: at.position[0] * u.value, ..u }), 1.25),
            (form(backend, |_: &Site, u: Jet| Jet { value: 0.0, gradient: -u.gradient }), -1.0),
            (form(backend, |_: &Site, u: Jet| Jet { value: u.gradient.y, gradient: none }), 0.5),
            (form(backend, |_: &Site, u: Jet| Jet { value: 0.0, gradient: Vector3::z() * u.gradient.x }), 0.5),
            (form(backend, |at: &Site, u: Jet| Jet { value: 0.0, gradient: at.fields[0].value * u.gradient }), 0.5),
            (form(backend, |at: &Site, u: Jet| Jet { value: 0.0, gradient: at.fields[0].gradient * u.value }), 11.0 / 12.0),
        ];
        for (found, expected) in cases {
            assert_relative_eq!(found, expected, max_relative = 1e-9);
        }
    }

    fn cg_tells_an_operator_that_is_not_positive(backend: Executor) {
        let (space, options) = (cube(backend, &["all"]), Options::default());
        let operator = Operator::new(backend, &space, Helmholtz { diffusion: 1.0, mass: -100.0 }, &[], options).unwrap();
        let mut load = space.integrate(options.quadrature, |_| 1.0);
        load[space.fixed()].fill(0.0);
        let load = Vector::from_vec(backend, "load", [space.dofs()], load).unwrap();
        let (cg, mut x) = (Cg { tolerance: 1e-10, max_iterations: 1000 }, operator.vector("x").unwrap());
        let outcome = cg.solve(&operator, &mut Identity, None, &load, &mut x, &mut |_, _| {});
        assert!(matches!(outcome, Err(Error::NotPositive { .. })), "{outcome:?}");
    }
}

#[test]
fn steps_that_are_not_linear_or_finite_are_refused() {
    let space = cube(&Cpu, &[]);
    let refusal = |value: fn(f64) -> f64, fields: &[&[f64]]| {
        let step = |_: &Site, u: Jet| Jet { value: value(u.value), ..u };
        Operator::<f64, _>::new(&Cpu, &space, step, fields, Options::default())
            .err()
            .unwrap()
            .to_string()
    };
    for value in [|u| u * u, |u| u + 1.0, f64::abs, |u: f64| u.max(0.0)] {
        assert!(refusal(value, &[]).contains("not linear"));
    }
    assert!(refusal(|u| u * f64::NAN, &[]).contains("not finite"));
    assert!(refusal(|u| u, &[&[1.0]]).contains("`field` has extent 1"));
}

#[test]
fn a_space_refuses_an_unknown_group_or_degree() {
    let forest = Forest::new(Mesh::lattice(&[2], 1, |point| point).unwrap());
    let refusal = |degree, fixed| {
        Space::continuous(&Cpu, forest.clone(), degree, &[fixed]).err().unwrap().to_string()
    };
    assert!(refusal(2, "top").contains("x1"));
    assert!(refusal(9, "all").contains("1 to 8"));
}
