use approx::assert_relative_eq;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::operation::{FUNCTIONS, OPERATORS};
use super::*;

const POINT: [f64; 3] = [0.3, 0.7, -1.25];
const TIME: f64 = 2.0;

fn parse(text: &str) -> Result<Formula, ParseError> {
    let mut parameters = Parameters::default();
    parameters.set("kappa", Formula::constant(2.5)).unwrap();
    parameters.set("r2", Formula::parse("x^2 + y^2", &parameters).unwrap()).unwrap();
    Formula::parse(text, &parameters)
}

fn value_at(formula: &Formula, point: [f64; 3]) -> f64 {
    let mut value = [0.0];
    formula.evaluate(&[point], TIME, &mut value);
    value[0]
}

#[test]
fn formulas_mean_what_they_do_in_mathematics() {
    let [x, y, z] = POINT;
    for (text, expected) in [
        ("-x^2", -(x * x)),
        ("2^3^2", 512.0),
        ("2**-x*y", 2f64.powf(-x) * y),
        ("1/2", 0.5),
        ("x - y - z", x - y - z),
        ("x/y/z", x / y / z),
        ("1 - -x + +y", 1.0 + x + y),
        ("z^3 + z^-2 + y^2.5 + y^-0.5", z.powi(3) + z.powi(-2) + y.powf(2.5) + y.powf(-0.5)),
        (".5e1 + 5. + 1E-1", 10.1),
        ("log(exp(y)) + log10(1000)", y + 3.0),
        ("atan2(1, -1)", 0.75 * std::f64::consts::PI),
        ("not x > y and y >= 0.7 or z == 0", 1.0),
        ("(x <= 0.3) + 2*(x < 0.3) + 4*(x != y)", 5.0),
        ("if(z > 0, sqrt(z), min(x, y) + max(z, t))", x + TIME),
        ("kappa*r2*cos(2*t)", 2.5 * (x * x + y * y) * (2.0 * TIME).cos()),
        ("\terf(1)\r\n + abs(z) ", 0.842_700_792_949_714_9 + 1.25),
    ] {
        assert_relative_eq!(value_at(&parse(text).unwrap(), POINT), expected, max_relative = 1e-14);
    }
}

#[test]
fn constants_are_folded() {
    assert_eq!(parse("if(kappa > 2, 2*kappa, x) + 0*y").unwrap().as_constant(), Some(5.0));
    let formula = parse("sin(t)").unwrap();
    assert!(formula.depends_on_time() && !formula.depends_on_position());
    assert_eq!(formula.as_constant(), None);
    assert_eq!(parse("(x)**2+y^2").unwrap(), parse("r2").unwrap());
}

#[test]
fn an_undefined_value_is_not_hidden() {
    for text in ["max(sqrt(z), 0)", "max(0, sqrt(z))", "min(sqrt(z), 0)", "min(0, sqrt(z))"] {
        assert!(value_at(&parse(text).unwrap(), POINT).is_nan(), "{text}");
    }
}

#[test]
fn errors_give_the_column_and_the_cure() {
    for (text, column, words) in [
        ("", 1, "ends where a value"),
        ("1 + kapa", 5, "`kappa`"),
        ("SIN(x)", 1, "`sin`"),
        ("X", 1, "`x`"),
        ("ln(x)", 1, "`log`"),
        ("1,5", 2, "decimals take a point"),
        ("max(0,5, x)", 1, "decimals take a point"),
        ("2x", 2, "products need `*`"),
        ("0 < x < 1", 7, "do not chain"),
        ("2*(x + 1", 3, "never closed"),
        ("x)", 2, "closes nothing"),
        ("sin x", 1, "`sin(...)`"),
        ("x > 0 && y > 0", 7, "`and`"),
        ("é − 1", 3, "plain minus"),
        ("1e999", 1, "too large"),
    ] {
        let error = parse(text).unwrap_err();
        assert!(error.column == column && error.cause.contains(words), "{text}: {error}");
    }
}

#[test]
fn limits_are_enforced_and_everything_within_them_works() {
    let nested = |depth| format!("{}x{}", "(".repeat(depth), ")".repeat(depth));
    assert!(parse(&nested(MAX_NESTING)).is_ok());
    for text in [nested(MAX_NESTING + 1), "-".repeat(9000) + "x", "x^".repeat(9000) + "x"] {
        assert!(parse(&text).unwrap_err().cause.contains("nested"));
    }
    let terms = MAX_LENGTH / 2;
    let sum = "x+".repeat(terms - 1) + "x";
    let formula = parse(&sum).unwrap();
    assert_eq!(formula.derivative(0).as_constant(), Some(terms as f64));
    assert_eq!(formula.to_string().replace(' ', ""), sum);
    assert!(parse(&(sum + "+x")).unwrap_err().cause.contains("at most"));
}

#[test]
fn derivatives_match_differences() {
    let calls = FUNCTIONS.map(|(name, function)| {
        let arguments = &["x*y + z^2/4", "y^3 - x*z", "z*x"][..function.arity()];
        format!("{name}({})", arguments.join(","))
    });
    let operators = OPERATORS.map(|(symbol, ..)| format!("(x*y + 1) {symbol} (y - x*z)"));
    for text in calls.into_iter().chain(operators).chain(["-z^3*t".into(), "2^x".into()]) {
        let formula = parse(&text).unwrap();
        let (mut value, mut gradient) = ([0.0], [[0.0; 3]]);
        formula.with_gradient().evaluate(&[POINT], TIME, &mut value, &mut gradient);
        assert_eq!(value[0], value_at(&formula, POINT));
        for axis in 0..3 {
            let [below, above] = [-1e-6, 1e-6].map(|step| {
                let mut point = POINT;
                point[axis] += step;
                value_at(&formula, point)
            });
            let slope = value_at(&formula.derivative(axis), POINT);
            assert!((slope - (above - below) / 2e-6).abs() < 1e-8, "{text} along {axis}");
            assert_eq!(slope, gradient[0][axis]);
        }
    }
}

/// Valid formulas, with every operand in brackets.
fn formulas() -> impl Strategy<Value = String> {
    let leaves = ["x", "y", "z", "t", "0", "1", "2", "-3", "0.5", "1e-9", "pi", "r2"];
    let leaf = prop::sample::select(leaves.to_vec()).prop_map(String::from);
    leaf.prop_recursive(6, 48, 3, |inner| {
        (0..3 * FUNCTIONS.len(), [inner.clone(), inner.clone(), inner]).prop_map(|(pick, terms)| {
            match FUNCTIONS.get(pick) {
                Some((name, function)) => {
                    format!("{name}({})", terms[..function.arity()].join(","))
                }
                None => match OPERATORS.get(pick % (OPERATORS.len() + 2)) {
                    Some((symbol, ..)) => format!("({}) {symbol} ({})", terms[0], terms[1]),
                    None => format!("{}({})", ["-", "not"][pick % 2], terms[0]),
                },
            }
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 2000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_is_parsed_or_refused(
        text in r"(\PC|[-+*/^<>=!(),. xyte0-9]{1,4}|sin\(|if\(|not | and |kappa){0,12}"
    ) {
        match parse(&text) {
            Ok(formula) => _ = value_at(&formula.derivative(1), POINT),
            Err(error) => prop_assert!((1..=text.chars().count() + 1).contains(&error.column)),
        }
    }

    #[test]
    fn printing_and_parsing_are_inverse(text in formulas()) {
        let printed = parse(&text).unwrap().to_string();
        prop_assert_eq!(parse(&printed).unwrap().to_string(), printed);
    }

    /// The plain walk shares nothing with the registers, batches and expanded powers.
    #[test]
    fn batches_agree_with_a_plain_walk(text in formulas()) {
        let formula = parse(&text).unwrap();
        let points: Vec<_> = (0..150).map(|i| POINT.map(|c| c + f64::from(i) / 64.0)).collect();
        let mut values = vec![0.0; points.len()];
        formula.evaluate(&points, TIME, &mut values);
        for index in [0, 77, 149] {
            let mut terms: Vec<f64> = Vec::new();
            for node in formula.nodes.iter() {
                terms.push(match *node {
                    Node::Constant(bits) => f64::from_bits(bits),
                    Node::Coordinate(axis) => points[index][axis],
                    Node::Time => TIME,
                    Node::Unary(operation, a) => operation.apply([terms[a]]),
                    Node::Binary(operation, a, b) => operation.apply([terms[a], terms[b]]),
                    Node::If(c, a, b) => terms[if terms[c] != 0.0 { a } else { b }],
                });
            }
            if terms.iter().all(|term| term.abs() < 1e4) {
                let expected = terms[terms.len() - 1];
                prop_assert!((values[index] - expected).abs() <= 1e-7 * (1.0 + expected.abs()));
            }
        }
    }
}
