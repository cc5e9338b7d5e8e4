//! Scatter views against a plain serial loop.

use fem_solve::device::{
    Backend, Coloring, Combine, Cpu, Element, Layout, ScatterView, Strategy, Vector, View,
};
use proptest::prelude::{any, prop_oneof};
use rayon::prelude::*;

use crate::on_both_backends;
use crate::seeded::{for_all, noise, on_threads};

const COMBINATIONS: [Combine; 4] = [Combine::Sum, Combine::Product, Combine::Min, Combine::Max];
const STRATEGIES: [Strategy; 3] = [Strategy::Auto, Strategy::Atomic, Strategy::Duplicated];

fn serial<T: Element>(len: usize, combine: Combine, indices: &[u32], values: &[T]) -> Vec<T> {
    let mut result = vec![combine.identity(); len];
    for (&index, &value) in indices.iter().zip(values) {
        result[index as usize] = combine.apply(result[index as usize], value);
    }
    result
}

/// Checks every strategy, on values from `make` that combine exactly in any order.
fn check<T: Element, B: Backend>(backend: &B, make: fn(u64, Combine) -> T) {
    let sizes =
        (prop_oneof![1..9usize, 1..90_000usize], prop_oneof![0..3usize, 0..12_000usize], 1..4usize);
    for_all(8, (sizes, any::<u64>()), |((len, writers, width), seed)| {
        let indices: Vec<u32> =
            noise(seed, writers * width).map(|n| (n % len as u64) as u32).collect();
        let index_view =
            View::from_vec(backend, "indices", [writers, width], indices.clone()).unwrap();
        let coloring = Coloring::new(&index_view).unwrap();
        for combine in COMBINATIONS {
            let values: Vec<T> = noise(!seed, indices.len()).map(|n| make(n, combine)).collect();
            let expected = serial(len, combine, &indices, &values);
            let mut value_view =
                View::zeros(backend, "values", Layout::column_major([writers, width])).unwrap();
            value_view
                .copy_from(&View::from_vec(&Cpu, "values", [writers, width], values).unwrap())
                .unwrap();
            for strategy in STRATEGIES {
                let mut result =
                    ScatterView::new(backend, "result", [len], combine, strategy).unwrap();
                match strategy {
                    Strategy::Auto => result.scatter_colored(&coloring, &value_view).unwrap(),
                    _ => result.scatter(&index_view, &value_view).unwrap(),
                }
                assert!(
                    result.into_view().unwrap().into_vec().unwrap() == expected,
                    "{combine:?} {strategy:?}"
                );
            }
        }
    });
}

fn exact_real(n: u64, combine: Combine) -> f32 {
    match combine {
        Combine::Product if n.is_multiple_of(500) => 2.0,
        Combine::Product => 1.0 - (n & 2) as f32,
        _ => (n % 201) as f32 - 100.0,
    }
}

/// Adds 1 to the element 0, 2 to the element 1 and so on, from many threads.
fn add_ramp<const RANK: usize, B: Backend>(backend: &B, to: &mut ScatterView<u32, RANK, B>) {
    const TIMES: u32 = 10_000;
    let len = to.extents().iter().product::<usize>() as u32;
    let of = |f: &dyn Fn(u32) -> u32| {
        Vector::from_vec(
            backend,
            "ramp",
            [(len * TIMES) as usize],
            (0..len * TIMES).map(f).collect(),
        )
        .unwrap()
    };
    to.scatter(&of(&|n| n / TIMES), &of(&|n| u32::from(n % TIMES <= n / TIMES))).unwrap();
}

fn contents<const RANK: usize, B: Backend>(of: &mut ScatterView<u32, RANK, B>) -> Vec<u32> {
    of.combined().unwrap().to_vec().unwrap()
}

on_both_backends! {
    fn integers_match_a_serial_loop(backend) {
        check(backend, |n, _| n as u8 | 1);
        check(backend, |n, _| n as u32 | 1);
        check(backend, |n, _| (n << 8) as i64 | 1);
    }

    fn reals_match_a_serial_loop(backend) {
        check(backend, exact_real);
        check(backend, |n, combine| f64::from(exact_real(n, combine)));
    }

    fn colored_sums_are_the_same_bits_everywhere(backend) {
        fn run<B: Backend>(backend: &B) -> Vec<f64> {
            let extents = [200_000, 2];
            let indices = noise(1, 400_000).map(|n| (n % 300_000) as u32).collect();
            let values = View::from_vec(backend, "values", extents, noise(2, 400_000).map(|n| n as f64).collect());
            let coloring = Coloring::new(&View::from_vec(backend, "indices", extents, indices).unwrap());
            let mut sums = ScatterView::new(backend, "sums", [300_000], Combine::Sum, Strategy::Auto).unwrap();
            sums.scatter_colored(&coloring.unwrap(), &values.unwrap()).unwrap();
            sums.into_view().unwrap().into_vec().unwrap()
        }
        assert!(on_threads(5, || run(backend)) == on_threads(1, || run(&Cpu)));
    }

    fn contributing_keeps_the_contents_and_resetting_clears_them(backend) {
        for strategy in STRATEGIES {
            let mut sums = ScatterView::new(backend, "sums", [3], Combine::Sum, strategy).unwrap();
            add_ramp(backend, &mut sums);
            let mut target = Vector::from_vec(backend, "target", [5], vec![10; 5]).unwrap();
            for _ in 0..2 {
                sums.contribute_into(&mut target.view_mut().step_by(0, 2).unwrap()).unwrap();
            }
            assert_eq!(target.to_vec().unwrap(), [12, 10, 14, 10, 16]);
            assert!(sums.contribute_into(&mut target).is_err());
            assert_eq!([contents(&mut sums), contents(&mut sums)], [[1, 2, 3]; 2]);
            add_ramp(backend, &mut sums);
            sums.reset().unwrap();
            assert_eq!(contents(&mut sums), [0; 3]);
        }
    }

    fn a_reset_can_spare_the_original_storage(backend) {
        for strategy in STRATEGIES {
            let [original, other] = [(); 2].map(|()| Vector::from_vec(backend, "v", [2], vec![10; 2]).unwrap());
            let id = original.id();
            let mut sums = ScatterView::from_view(original, Combine::Sum, strategy);
            add_ramp(backend, &mut sums);
            assert_eq!(sums.combined().unwrap().id(), id);
            sums.reset_except(id).unwrap();
            assert_eq!(contents(&mut sums), [11, 12]);
            sums.reset_except(other.id()).unwrap();
            assert_eq!(contents(&mut sums), [0, 0]);
        }
    }

    fn resizing_keeps_the_contents_and_reallocating_does_not(backend) {
        for strategy in STRATEGIES {
            let layout = Layout::column_major([2, 3]);
            let mut sums = ScatterView::new(backend, "sums", layout, Combine::Sum, strategy).unwrap();
            add_ramp(backend, &mut sums);
            sums.resize([1, 3]).unwrap();
            sums.resize([2, 2]).unwrap();
            add_ramp(backend, &mut sums);
            assert_eq!(contents(&mut sums), [1 + 1, 2, 3 + 3, 4]);
            add_ramp(backend, &mut sums);
            sums.reallocate([1, 2]).unwrap();
            assert_eq!(contents(&mut sums), [0, 0]);
        }
    }

    fn an_index_past_the_end_is_refused(backend) {
        let indices = View::from_vec(backend, "nodes", [2, 2], vec![0, u32::MAX, 3, 2]).unwrap();
        let values = View::from_vec(backend, "values", [2, 2], vec![1; 4]).unwrap();
        for strategy in STRATEGIES {
            let mut sums = ScatterView::new(backend, "sums", [3], Combine::Sum, strategy).unwrap();
            let error = sums.scatter(&indices, &values).unwrap_err().to_string();
            assert_eq!(error, "view `nodes`: index 4294967295 is past the 3 elements of `sums`");
            assert_eq!(contents(&mut sums), [1, 0, 1]);
        }
        let mut sums = ScatterView::new(backend, "sums", [3], Combine::Sum, Strategy::Auto).unwrap();
        let coloring = Coloring::new(&indices.view().slice(0, 1..).unwrap()).unwrap();
        let error = sums.scatter_colored(&coloring, &values.view().slice(0, 1..).unwrap()).unwrap_err();
        assert!(error.to_string().contains("index 3 is past the 3 elements"));
    }
}

#[test]
fn accessors_lose_nothing_even_across_pools() {
    for strategy in STRATEGIES {
        let counts = ScatterView::new(&Cpu, "counts", [2, 3], Combine::Sum, strategy).unwrap();
        let count = || {
            let numbers = (0..60_000).into_par_iter();
            numbers.for_each_init(|| counts.access(), |to, n| to.update([n % 2, n % 3], 1.0));
        };
        std::thread::scope(|scope| {
            scope.spawn(|| on_threads(3, count));
            scope.spawn(|| on_threads(3, count));
        });
        assert_eq!(counts.into_view().unwrap().as_slice(), [20_000.0; 6]);
    }
}
