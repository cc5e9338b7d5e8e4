//! The course of an iteration's residual, and what it says of the iteration's prospects.

/// The relative residuals of one unbroken run of conjugate gradients.
pub(super) struct History {
    /// The least residual up to each iteration, as the residual itself does not fall steadily.
    least: Vec<f64>,
    /// The iteration that last lowered it.
    improved: usize,
}

impl History {
    pub fn new(residual: f64) -> Self {
        Self { least: vec![residual], improved: 0 }
    }

    pub fn push(&mut self, residual: f64) {
        let least = self.least[self.iterations()];
        self.least.push(least.min(residual));
        if residual < least {
            self.improved = self.iterations();
        }
    }

    pub fn iterations(&self) -> usize {
        self.least.len() - 1
    }

    /// The iterations since the residual last reached a new low.
    pub fn idle(&self) -> usize {
        self.iterations() - self.improved
    }

    /// The iterations that `tolerance` is away at the rate of the run's second half.
    pub fn remaining(&self, tolerance: f64) -> f64 {
        let (middle, end) = (self.iterations() / 2, self.iterations());
        let gained = (self.least[middle] / self.least[end]).ln();
        if gained > 0.0 {
            (end - middle) as f64 * (self.least[end] / tolerance).ln() / gained
        } else {
            f64::INFINITY
        }
    }

    /// Why the run has not reached `tolerance`, as far as its course shows.
    pub fn diagnosis(&self, tolerance: f64) -> String {
        match self.remaining(tolerance).ceil() {
            remaining if remaining < 1e6 => format!(
                "the residual was still falling, and about {remaining} more iterations would reach \
                 {tolerance:.1e}; raise max_iterations"
            ),
            _ if self.iterations() < 50 => "these are too few to show progress; raise max_iterations".into(),
            _ => "the residual has stopped falling; the problem is nearly singular, or its contrast or \
                  cell stretching is too great for the preconditioner"
                .into(),
        }
    }
}
