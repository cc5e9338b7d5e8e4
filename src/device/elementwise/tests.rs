use approx::assert_relative_eq;

use crate::Error;
use crate::device::{Backend, Cpu, Scalar, Sum, Vector, convert, on_both_backends};

elementwise! {
    fn step(alpha, beta; b, ax; x, d) { d = alpha * d + beta * (b - ax); x += d; }
    fn dot(; a, b;) -> sum { sum = a * b; }
    fn assign(value;; x) { x = value; }
    fn narrow_with_norm<S>(; wide; narrow: S) -> norm { narrow = wide; norm = wide * wide; }
}

const LENGTHS: [usize; 6] = [0, 1, 7, 1025, 70_001, 1_300_003];

fn wave<B: Backend>(backend: &B, len: usize, frequency: f64) -> (Vec<f64>, Vector<f64, B>) {
    let values: Vec<f64> = (0..len).map(|i| 2.0 + (frequency * i as f64).sin()).collect();
    (values.clone(), Vector::from_vec(backend, "wave", [len], values).unwrap())
}

on_both_backends! {
    fn a_step_matches_a_plain_loop(backend) {
        for len in LENGTHS {
            let [b, ax, mut x, mut d] = [1.0, 2.0, 3.0, 4.0].map(|f| wave(backend, len, f));
            step(0.5, 3.0, &b.1, &ax.1, &mut x.1, &mut d.1).unwrap();
            let (new_x, new_d) = (x.1.to_vec().unwrap(), d.1.to_vec().unwrap());
            for i in 0..len {
                let expected = 0.5 * d.0[i] + 3.0 * (b.0[i] - ax.0[i]);
                assert_relative_eq!(new_d[i], expected, epsilon = 1e-14);
                assert_relative_eq!(new_x[i], x.0[i] + expected, epsilon = 1e-14);
            }
        }
    }

    fn sums_are_right_and_repeatable(backend) {
        let mut sum = Sum::new(backend).unwrap();
        for len in LENGTHS.into_iter().rev() {
            let (a, b) = (wave(backend, len, 1.0), wave(backend, len, 2.0));
            let results = [1, 2, 5].map(|threads| {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
                pool.install(|| dot(&a.1, &b.1, &mut sum)).unwrap();
                sum.get().unwrap()
            });
            assert_eq!(results, [results[0]; 3]);
            let expected: f64 = a.0.iter().zip(&b.0).map(|(a, b)| a * b).sum();
            assert_relative_eq!(results[0], expected, max_relative = 1e-12);
        }
    }

    fn a_quotient_is_zero_when_its_divisor_is(backend) {
        let [mut dividend, mut divisor] = [(); 2].map(|()| Sum::new(backend).unwrap());
        let mut x = Vector::from_vec(backend, "x", [2], vec![f32::NAN; 2]).unwrap();
        dividend.set(3.0).unwrap();
        for (value, expected) in [(4.0, 0.75), (0.0, 0.0)] {
            divisor.set(value).unwrap();
            assign(Scalar::Quotient(&dividend, &divisor), &mut x).unwrap();
            assert_eq!(x.to_vec().unwrap(), [expected; 2]);
        }
    }

    fn mixed_precisions_compute_in_the_wider(backend) {
        let tiny = Vector::from_vec(backend, "tiny", [2], vec![3e-100, 4e-100]).unwrap();
        let mut narrow = Vector::<f32, _>::zeros(backend, "narrow", [2]).unwrap();
        convert(1e100, &tiny, &mut narrow).unwrap();
        assert_eq!(narrow.to_vec().unwrap(), [3.0, 4.0]);
        let mut norm = Sum::new(backend).unwrap();
        narrow_with_norm(&tiny, &mut narrow, &mut norm).unwrap();
        assert_relative_eq!(norm.get().unwrap() * 1e200, 25.0, epsilon = 1e-13);
    }
}

#[test]
fn lengths_must_agree() {
    let result = dot(&wave(&Cpu, 3, 1.0).1, &wave(&Cpu, 4, 1.0).1, &mut Sum::new(&Cpu).unwrap());
    assert!(matches!(result, Err(Error::Extent { found: 4, expected: 3, .. })));
}
