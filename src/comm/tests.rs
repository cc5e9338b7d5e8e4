use super::{Comm, Parcels, World};
use crate::{Error, Result};

/// The outcomes of `work` on each of `ranks`, of which none may fail.
fn on_ranks<T: Send>(ranks: usize, work: impl Fn(Comm) -> T + Sync) -> Vec<T> {
    let outcomes = World::run_on_threads(ranks, |comm| Ok(work(comm)));
    outcomes.into_iter().collect::<Result<_>>().unwrap()
}

#[test]
fn all_ranks_get_the_same_bits_of_a_sum_and_merge_in_their_order() {
    for ranks in 1..=9 {
        let term = |rank: usize| (rank as f64 + 0.1).sin() * 10f64.powi(rank as i32);
        let sums = on_ranks(ranks, |comm| comm.sum(term(comm.rank())));
        assert!(sums.iter().all(|sum| sum.to_bits() == sums[0].to_bits()));
        approx::assert_relative_eq!(sums[0], (0..ranks).map(term).sum(), max_relative = 1e-14);

        let join = |a: [usize; 2], b: [usize; 2]| [a[0], if a[1] == b[0] { b[1] } else { 0 }];
        let spans = on_ranks(ranks, |comm| comm.merged([comm.rank(), comm.rank() + 1], join));
        assert!(spans.iter().all(|&span| span == [0, ranks]));
    }
}

#[test]
fn parcels_reach_ranks_that_do_not_expect_them() {
    let parcel = |from: usize, to: usize| vec![(100 * from + to) as u16; (3 * from + to) % 4];
    for ranks in 1..=9 {
        let arrived = on_ranks(ranks, |comm| {
            comm.deliver((0..ranks).map(|to| (to, parcel(comm.rank(), to))).collect())
        });
        for (to, arrived) in arrived.into_iter().enumerate() {
            let sent = (0..ranks).map(|from| (from, parcel(from, to)));
            assert_eq!(arrived, Parcels::from_iter(sent.filter(|(_, items)| !items.is_empty())));
        }
    }
}

#[test]
fn a_failure_on_any_rank_ends_all_with_its_error() {
    for failing in 0..5 {
        let outcomes = World::run_on_threads(5, |comm| {
            comm.sum(1);
            if comm.rank() == failing {
                let cause = "\"quoted\"\nand long".into();
                return Err(Error::NotConverged { iterations: failing, residual: f64::NAN, cause });
            }
            Ok(comm.sum(1))
        });
        for outcome in outcomes {
            let Err(Error::NotConverged { iterations, residual, cause }) = outcome else {
                panic!("{outcome:?} is not the failure");
            };
            assert!(iterations == failing && residual.is_nan() && cause == "\"quoted\"\nand long");
        }
    }
}

#[test]
#[should_panic = "on purpose"]
fn a_panic_leaves_no_rank_waiting() {
    World::run_on_threads(3, |comm| {
        assert!(comm.rank() != 1, "on purpose");
        Ok(comm.sum(1))
    });
}
