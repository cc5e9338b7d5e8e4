//! Smoothed aggregation: a coarse space for a matrix whose smooth errors are locally constant.

use super::matrix::SparseMatrix;

/// A coupling is strong if it pulls, by its negative entry, with a share of its row's strongest pull.
/// This is the share in a row without positive entries. On cubes, pulls of a half must count.
const STRONG_SHARE: f64 = 0.3;

/// The share in the row of stretched Q1 cells, where pulls of up to a half cross the weak direction.
const STRETCHED_STRONG_SHARE: f64 = 0.6;

/// Positive entries give stretched cells away. Between these shares of the diagonal, a row goes from
/// ordinary to stretched.
const STRETCHED_PUSH: [f64; 2] = [0.1, 0.4];

/// A row whose sum is this share of its diagonal is held by reaction or a boundary, and is left
/// to the smoother.
const HELD_SHARE: f64 = 0.8;

/// The weight of the Jacobi step that smooths the aggregates' indicator functions.
const DAMPING: f64 = 0.75;

const NO_AGGREGATE: u32 = u32::MAX;

/// The prolongation from the aggregates of `matrix`, which is symmetric. It keeps constants
/// wherever the rows sum to zero, and has no columns if the smoother can do everything.
pub(super) fn prolongation(matrix: &SparseMatrix) -> SparseMatrix {
    let couplings = Couplings::new(matrix);
    let (aggregates, count) = couplings.aggregate();
    SparseMatrix::from_rows(matrix.height(), count, |i, row| {
        let mut add = |node: usize, weight: f64| {
            if aggregates[node] != NO_AGGREGATE {
                row.add(aggregates[node], weight);
            }
        };
        // Weak couplings are lumped into the diagonal, so the coarse functions spread only along
        // strong ones and the coarse matrix stays sparse.
        let diagonal =
            couplings.strong(i).map(|(_, pull)| pull).sum::<f64>() + couplings.rows[i].hold;
        add(i, 1.0 - DAMPING);
        couplings.strong(i).for_each(|(j, pull)| add(j, DAMPING * pull / diagonal));
    })
}

/// What aggregation needs to know of a row.
#[derive(Clone, Copy)]
struct RowSummary {
    /// The least pull that is strong; infinite in a row that is left to the smoother.
    threshold: f64,
    /// The row's sum, or zero if that is negative.
    hold: f64,
}

/// The strong couplings of a matrix.
struct Couplings<'a> {
    matrix: &'a SparseMatrix,
    rows: Vec<RowSummary>,
}

impl<'a> Couplings<'a> {
    fn new(matrix: &'a SparseMatrix) -> Self {
        let rows = matrix.map_rows(|i| {
            let (mut diagonal, mut sum, mut strongest, mut push) = (0.0, 0.0, 0.0_f64, 0.0);
            for (j, value) in matrix.row(i) {
                sum += value;
                if j as usize == i {
                    diagonal = value;
                } else {
                    strongest = strongest.max(-value);
                    push += value.max(0.0);
                }
            }
            let [ordinary, stretched] = STRETCHED_PUSH;
            let stretch = ((push / diagonal - ordinary) / (stretched - ordinary)).clamp(0.0, 1.0);
            let share = STRONG_SHARE + stretch * (STRETCHED_STRONG_SHARE - STRONG_SHARE);
            let coupled = strongest > 0.0 && sum < HELD_SHARE * diagonal;
            RowSummary {
                threshold: if coupled { share * strongest } else { f64::INFINITY },
                hold: f64::max(sum, 0.0),
            }
        });
        Self { matrix, rows }
    }

    /// The nodes that pull strongly on node `i`, with their pulls.
    fn strong(&self, i: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let threshold = self.rows[i].threshold;
        let pulls = self.matrix.row(i).map(|(j, value)| (j as usize, -value));
        pulls.filter(move |&(j, pull)| pull >= threshold && j != i)
    }

    /// The nodes whose coupling with `i` is strong for both, so never across a jump in conductivity.
    fn mutual(&self, i: usize) -> impl Iterator<Item = usize> + Clone {
        self.strong(i).filter(|&(j, pull)| pull >= self.rows[j].threshold).map(|(j, _)| j)
    }

    /// Each node's aggregate, and their number.
    fn aggregate(&self) -> (Vec<u32>, usize) {
        // The greedy sweep packs aggregates more tightly than a parallel independent set would,
        // and is cheap because it skips most rows unread.
        let mut aggregates = vec![NO_AGGREGATE; self.rows.len()];
        let mut count = 0;
        for root in 0..aggregates.len() {
            if aggregates[root] != NO_AGGREGATE {
                continue;
            }
            let members = self.mutual(root);
            if members.clone().all(|j| aggregates[j] == NO_AGGREGATE)
                && members.clone().next().is_some()
            {
                members.chain([root]).for_each(|j| aggregates[j] = count);
                count += 1;
            }
        }
        // The rest join the aggregate that pulls hardest.
        let joined = |aggregates: &[u32], i: usize| match aggregates[i] {
            NO_AGGREGATE => {
                let candidates = self.strong(i).filter(|&(j, _)| aggregates[j] != NO_AGGREGATE);
                candidates
                    .max_by(|a, b| a.1.total_cmp(&b.1))
                    .map_or(NO_AGGREGATE, |(j, _)| aggregates[j])
            }
            own => own,
        };
        let mut aggregates = self.matrix.map_rows(|i| joined(&aggregates, i));
        for i in 0..aggregates.len() {
            aggregates[i] = joined(&aggregates, i);
            if aggregates[i] == NO_AGGREGATE && self.rows[i].threshold.is_finite() {
                aggregates[i] = count;
                count += 1;
            }
        }
        (aggregates, count as usize)
    }
}
