//! Compares the reports of one job on different numbers of ranks.

use serde_json::Value;

/// Checks that two reports agree to the solver's accuracy, for a job whose values are of order 1.
/// `place` names the job.
#[track_caller]
pub fn assert_one_answer(place: &str, expected: &Value, found: &Value) {
    match (expected, found) {
        (Value::Object(expected), Value::Object(found)) => {
            assert!(expected.keys().eq(found.keys()), "{place} has other keys");
            for (key, value) in expected {
                if !["ranks", "iterations", "residual", "seconds", "outputs"].contains(&&**key) {
                    assert_one_answer(&format!("{place}/{key}"), value, &found[key]);
                }
            }
        }
        (Value::Array(expected), Value::Array(found)) => {
            assert_eq!(expected.len(), found.len(), "{place}");
            for (index, (expected, found)) in expected.iter().zip(found).enumerate() {
                assert_one_answer(&format!("{place}/{index}"), expected, found);
            }
        }
        _ if expected.is_f64() && found.is_f64() => {
            let [expected, found] = [expected, found].map(|number| number.as_f64().unwrap());
            let is_near = (found - expected).abs() <= 1e-7 * expected.abs().max(1.0);
            assert!(is_near, "{place} is {found}, not {expected}");
        }
        _ => assert_eq!(expected, found, "{place}"),
    }
}
