//! Scans and reductions against plain serial loops.

use fem_solve::Error;
use fem_solve::device::{self, Backend, Combine, Element, Vector};
use proptest::prelude::*;

use crate::on_both_backends;
use crate::seeded::{for_all, noise, on_threads};

/// Lengths of every size, and those next to the sizes of CPU chunks and GPU tiles.
fn lengths() -> impl Strategy<Value = usize> {
    let edge = (prop::sample::select(vec![3840usize, 7936, 16_384]), 1..6usize, 0..3usize);
    prop_oneof![
        0..3usize,
        0..70usize,
        0..200_000usize,
        edge.prop_map(|(size, n, k)| size * n + k - 1)
    ]
}

/// `values` at every `step`th place of a vector, with ones between them.
fn spread<T: Element, B: Backend>(backend: &B, values: &[T], step: usize) -> Vector<T, B> {
    let spread = values
        .iter()
        .flat_map(|&value| (0..step).map(move |k| if k == 0 { value } else { T::ONE }));
    Vector::from_vec(backend, "spread", [values.len() * step], spread.collect()).unwrap()
}

/// Checks every algorithm, on values from `make` that `add` and `subtract` combine exactly.
fn check<T: Element, B: Backend>(
    backend: &B,
    make: fn(u64) -> T,
    add: fn(T, T) -> T,
    subtract: fn(T, T) -> T,
) {
    for_all(16, (lengths(), any::<u64>(), 1..3usize, 1..3usize), |(len, seed, from, to)| {
        let (values, initial): (Vec<T>, T) = (noise(seed, len).map(make).collect(), make(seed));
        let stored = spread(backend, &values, from);
        let input = stored.view().step_by(0, from).unwrap();
        let sums_from = |first: T| -> Vec<T> {
            let later = values.iter().scan(first, |sum, &value| {
                *sum = add(*sum, value);
                Some(*sum)
            });
            [first].into_iter().chain(later).collect()
        };
        let (exclusive, inclusive) = (sums_from(initial), sums_from(T::ZERO));
        // Runs `algorithm` on an output that holds `values`, and checks the gaps too.
        let gives = |expected: &[T], algorithm: &dyn Fn(device::ViewMut<T, 1, B>)| {
            let mut output = spread(backend, &values, to);
            algorithm(output.view_mut().step_by(0, to).unwrap());
            output.into_vec().unwrap() == spread(&device::Cpu, expected, to).as_slice()
        };

        assert!(gives(&exclusive[..len], &|output| {
            assert_eq!(device::exclusive_scan(&input, output, initial).unwrap(), exclusive[len]);
        }));
        assert!(gives(&exclusive[..len], &|output| {
            assert_eq!(device::exclusive_scan_in_place(output, initial).unwrap(), exclusive[len]);
        }));
        assert!(gives(&inclusive[1..], &|output| {
            assert_eq!(device::inclusive_scan(&input, output).unwrap(), inclusive[len]);
        }));

        let before = [T::ZERO].into_iter().chain(values.iter().copied());
        let differences: Vec<T> = values.iter().zip(before).map(|(&a, b)| subtract(a, b)).collect();
        assert!(gives(&differences, &|output| device::adjacent_difference(&input, output).unwrap()));

        let counting: Vec<T> =
            std::iter::successors(Some(initial), |&n| Some(add(n, T::ONE))).take(len).collect();
        assert!(gives(&counting, &|output| device::iota(output, initial).unwrap()));

        let reduce = |combine| device::reduce(&input, combine).unwrap();
        let extreme = |combine: Combine, wins: fn(&T, &T) -> bool| {
            values.iter().fold(
                combine.identity(),
                |best, value| if wins(value, &best) { *value } else { best },
            )
        };
        assert_eq!(reduce(Combine::Sum), inclusive[len]);
        assert_eq!(reduce(Combine::Min), extreme(Combine::Min, T::lt));
        assert_eq!(reduce(Combine::Max), extreme(Combine::Max, T::gt));
    });
}

on_both_backends! {
    fn integers_match_serial_loops_and_wrap(backend) {
        check(backend, |n| n as i8, i8::wrapping_add, i8::wrapping_sub);
        check(backend, |n| n as u32, u32::wrapping_add, u32::wrapping_sub);
        check(backend, |n| (n << 8 | n >> 48) as i64, i64::wrapping_add, i64::wrapping_sub);
    }

    fn reals_match_serial_loops(backend) {
        check(backend, |n| (n % 41) as f32 - 20.0, |a, b| a + b, |a, b| a - b);
        check(backend, |n| (n % 4001) as f64 / 8.0 - 200.0, |a, b| a + b, |a, b| a - b);
    }

    fn products_match_serial_loops(backend) {
        for_all(16, (lengths(), any::<u64>()), |(len, seed)| {
            let odd: Vec<u32> = noise(seed, len).map(|n| n as u32 | 1).collect();
            let product = device::reduce(&spread(backend, &odd, 1), Combine::Product).unwrap();
            assert_eq!(product, odd.into_iter().fold(1, u32::wrapping_mul));
        });
    }

    fn arrays_larger_than_any_cache_work_at_any_alignment(backend) {
        let len = (1 << 23) + 3;
        let [mut from, mut to] = [(); 2].map(|()| Vector::<u64, B>::zeros(backend, "long", [len]).unwrap());
        for skip in [0, 1] {
            let [mut from, mut to] = [&mut from, &mut to].map(|v| v.view_mut().slice(0, skip..).unwrap());
            from.fill(2 + skip as u64).unwrap();
            device::inclusive_scan(&from, &mut to).unwrap();
            from.copy_from(&to).unwrap();
            let expected = (1..=from.len() as u64).map(|n| n * (2 + skip as u64));
            assert!(from.to_vec().unwrap().into_iter().eq(expected));
        }
    }

    fn extremes_skip_nan(backend) {
        let values = spread(backend, &[f64::NAN, 2.0, f64::NAN, -3.0, f64::NAN], 1);
        assert_eq!(device::reduce(&values, Combine::Min).unwrap(), -3.0);
        assert_eq!(device::reduce(&values, Combine::Max).unwrap(), 2.0);
    }

    fn long_sums_are_accurate_and_the_same_bits_every_time(backend) {
        let values: Vec<f64> = noise(1, 3_000_001).map(|n| n as f64 / 1e17).collect();
        let input = spread(backend, &values, 1);
        let run = || {
            let mut sums = Vector::zeros(backend, "sums", input.extents()).unwrap();
            device::inclusive_scan(&input, &mut sums).unwrap();
            (sums.into_vec().unwrap(), device::reduce(&input, Combine::Sum).unwrap())
        };
        let (sums, total) = on_threads(1, run);
        for threads in [2, 7] {
            assert!(on_threads(threads, run) == (sums.clone(), total));
        }
        let mut expected = 0.0;
        for (value, sum) in values.into_iter().zip(sums) {
            expected += value;
            approx::assert_relative_eq!(sum, expected, max_relative = 1e-12);
        }
        approx::assert_relative_eq!(total, expected, max_relative = 1e-12);
    }
}

#[test]
#[ignore = "needs a GPU with 5 GB and `--features cuda`"]
fn lengths_past_32_bits_work_on_cuda() {
    #[cfg(not(feature = "cuda"))]
    panic!("built without `--features cuda`");
    #[cfg(feature = "cuda")]
    {
        let len = (1 << 32) + 12_345;
        let mut ones = Vector::zeros(&device::Cuda::new().unwrap(), "ones", [len]).unwrap();
        ones.fill(1u8).unwrap();
        assert_eq!(device::reduce(&ones, Combine::Sum).unwrap(), len as u8);
        assert_eq!(device::exclusive_scan_in_place(&mut ones, 1).unwrap(), (len + 1) as u8);
        assert_eq!(ones.get(len - 1).unwrap(), len as u8);
    }
}

#[test]
fn an_output_of_another_length_is_refused() {
    let wrong = |result| matches!(result, Err(Error::Extent { found: 2, expected: 3, .. }));
    assert!(wrong(device::inclusive_scan(&[1, 2, 3], &mut [0; 2]).map(drop)));
    assert!(wrong(device::adjacent_difference(&[1, 2, 3], &mut [0; 2])));
}
