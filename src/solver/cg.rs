//! Preconditioned conjugate gradients.

use super::history::History;
use super::noise::fill_with_noise;
use super::{LinearOperator, NullSpace, Preconditioner, Symptom};
use crate::comm::Comm;
use crate::device::{Backend, Real, Scalar, Sum, Vector, convert, elementwise};
use crate::{Error, Result};

/// A recomputed residual within this factor of what rounding the solution causes is at its floor.
const FLOOR_FACTOR: f64 = 8.0;

/// The same for a residual that starting again has failed to lower.
const STUBBORN_FLOOR_FACTOR: f64 = 1000.0;

/// Iterations between the reports of progress to the preconditioner.
const REVIEW_INTERVAL: usize = 8;

/// Preconditioned conjugate gradients, with three work vectors.
#[derive(Clone, Copy, Debug)]
pub struct Cg {
    /// The unpreconditioned residual to reach, relative to the right-hand side.
    pub tolerance: f64,
    /// The iterations after which to give up.
    pub max_iterations: usize,
}

/// How a solve ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Convergence {
    /// The iterations that it took.
    pub iterations: usize,
    /// The relative residual, recomputed from the solution. It exceeds the tolerance only if
    /// round-off allows no better.
    pub residual: f64,
}

impl Cg {
    /// Solves `operator * x = rhs`, starting from the guess in `x`, and tells `progress` each
    /// iteration's number and relative residual.
    ///
    /// The part of `rhs` in the `null_space` is ignored, and `x` ends with no part in it.
    ///
    /// # Errors
    ///
    /// [`Error::NotPositive`] if the operator is not, and [`Error::NotConverged`] if the iterations
    /// run out or stall.
    pub fn solve<B: Backend>(
        &self,
        operator: &dyn LinearOperator<f64, B>,
        preconditioner: &mut dyn Preconditioner<B>,
        null_space: Option<&NullSpace<B>>,
        rhs: &Vector<f64, B>,
        x: &mut Vector<f64, B>,
        progress: &mut dyn FnMut(usize, f64),
    ) -> Result<Convergence> {
        rhs.expect_extents([operator.len()])?;
        x.expect_extents([operator.len()])?;
        let rhs_norm = norm(rhs, &mut Sum::new(rhs.backend())?, operator.comm())?;
        if rhs_norm == 0.0 {
            x.fill(0.0)?;
            return Ok(Convergence { iterations: 0, residual: 0.0 });
        }
        if !rhs_norm.is_normal() {
            return Err(Error::input(
                "the right-hand side",
                format!("its norm, {rhs_norm:e}, is out of range"),
            ));
        }
        let mut state = State::new(operator, null_space, rhs, rhs_norm, x)?;
        let mut residual = state.start(preconditioner)?;
        while residual > self.tolerance {
            let ending = self.run(&mut state, preconditioner, residual, progress)?;
            let before = std::mem::replace(&mut residual, state.recompute_residual()?);
            match ending {
                _ if residual <= self.tolerance => {}
                Ending::Strengthened => {}
                Ending::Failed(cause) => return Err(state.failure(residual, cause)),
                // The recurrence has drifted from the true residual, or round-off allows no better.
                Ending::Reached => {
                    let (floor, stubborn) = (state.round_off_floor()?, residual > 0.5 * before);
                    if residual
                        <= floor * if stubborn { STUBBORN_FLOOR_FACTOR } else { FLOOR_FACTOR }
                    {
                        break;
                    }
                    if stubborn {
                        let cause = "the recomputed residual stays far above its round-off floor; the operator is not linear, or is nearly singular";
                        return Err(state.failure(residual, cause));
                    }
                }
            }
            if !residual.is_finite() {
                return Err(state.failure(residual, "the solution is beyond the range of f64"));
            }
        }
        null_space.map_or(Ok(()), |null_space| null_space.project(state.x))?;
        Ok(Convergence { iterations: state.iterations, residual })
    }

    /// Iterates from the state's residual, whose norm is `residual`, until the recurrence ends.
    fn run<B: Backend>(
        &self,
        state: &mut State<B>,
        preconditioner: &mut dyn Preconditioner<B>,
        mut residual: f64,
        progress: &mut dyn FnMut(usize, f64),
    ) -> Result<Ending> {
        let mut history = History::new(residual);
        state.has_turned = false;
        let ending = loop {
            if state.iterations == self.max_iterations {
                break Ending::Failed(history.diagnosis(self.tolerance));
            }
            let step = state.step(preconditioner, residual)?;
            if !(step.alignment > 0.0 && step.alignment.is_finite()) {
                return Ok(match preconditioner.strengthen(Symptom::Indefinite)? {
                    true => Ending::Strengthened,
                    false if step.energy < 0.0 => {
                        return Err(Error::NotPositive { iteration: state.iterations });
                    }
                    false => Ending::Failed("the preconditioner is not positive definite".into()),
                });
            }
            if step.energy <= 0.0 {
                return Err(Error::NotPositive { iteration: state.iterations });
            }
            let will_go_on = history.iterations() > 0 && history.remaining(self.tolerance) > 2.0;
            state.owes_step = step.energy.is_finite();
            residual = state.measure(preconditioner, residual, will_go_on && state.owes_step)?;
            if !(residual.is_finite() && step.energy.is_finite()) {
                state.owes_step = false;
                return Ok(Ending::Failed("the operator gave a value that is not finite".into()));
            }
            history.push(residual);
            progress(state.iterations, residual);
            if residual <= self.tolerance {
                break Ending::Reached;
            }
            let symptom = Symptom::Slow { remaining: history.remaining(self.tolerance) };
            if history.iterations().is_multiple_of(REVIEW_INTERVAL)
                && preconditioner.strengthen(symptom)?
            {
                break Ending::Strengthened;
            }
            if history.idle() >= preconditioner.patience() {
                break Ending::Failed(history.diagnosis(self.tolerance));
            }
        };
        state.settle()?;
        Ok(ending)
    }
}

/// Why a run of the recurrence ended.
enum Ending {
    Reached,
    Strengthened,
    Failed(String),
}

/// The numbers that one iteration hands to the host.
struct Step {
    /// The residual times its correction.
    alignment: f64,
    /// The direction times the operator times the direction.
    energy: f64,
}

/// A solve in progress. Residuals and directions are divided by the norm of the right-hand side,
/// so that their products neither overflow nor vanish in any units.
struct State<'a, B: Backend> {
    operator: &'a dyn LinearOperator<f64, B>,
    null_space: Option<&'a NullSpace<B>>,
    rhs: &'a Vector<f64, B>,
    rhs_norm: f64,
    x: &'a mut Vector<f64, B>,
    iterations: usize,
    /// Whether `x` has yet to move along `direction`. It moves in the pass that turns the direction,
    /// which saves reading that twice and keeps a failed step out of the solution.
    owes_step: bool,
    /// Whether `direction` is that of the next step already.
    has_turned: bool,
    residual: Vector<f64, B>,
    direction: Vector<f64, B>,
    /// The correction, then the operator times the direction.
    scratch: Vector<f64, B>,
    sums: Sums<B>,
}

struct Sums<B: Backend> {
    comm: Comm,
    alignment: Sum<B>,
    last_alignment: Sum<B>,
    energy: Sum<B>,
    squares: Sum<B>,
}

impl<'a, B: Backend> State<'a, B> {
    fn new(
        operator: &'a dyn LinearOperator<f64, B>,
        null_space: Option<&'a NullSpace<B>>,
        rhs: &'a Vector<f64, B>,
        rhs_norm: f64,
        x: &'a mut Vector<f64, B>,
    ) -> Result<Self> {
        let vector = |label| Vector::zeros(rhs.backend(), label, [rhs.len()]);
        let sum = || Sum::new(rhs.backend());
        Ok(Self {
            operator,
            null_space,
            rhs,
            rhs_norm,
            x,
            iterations: 0,
            owes_step: false,
            has_turned: false,
            residual: vector("residual")?,
            direction: vector("direction")?,
            scratch: vector("correction")?,
            sums: Sums {
                comm: operator.comm(),
                alignment: sum()?,
                last_alignment: sum()?,
                energy: sum()?,
                squares: sum()?,
            },
        })
    }

    /// Sets the residual of the caller's guess, or else of the preconditioner's, and returns its norm.
    fn start(&mut self, preconditioner: &mut dyn Preconditioner<B>) -> Result<f64> {
        sum_of_squares(f64::MAX, self.x, &mut self.sums.squares)?;
        // A guess so wild that it would drown the solution in round-off is worse than none.
        let mut limit = 1.0 / f64::EPSILON;
        if self.sums.squares.total(self.sums.comm)? == 0.0 {
            convert(1.0 / self.rhs_norm, self.rhs, &mut self.residual)?;
            let residual = self.projected_norm(1.0)?;
            if !preconditioner.guess(self.rhs_norm, &self.residual, self.x)? {
                return Ok(residual);
            }
            // More is the round-off of `f32` in a nearly singular problem, which is slow to remove.
            limit = residual;
        }
        let residual = self.recompute_residual()?;
        if residual < limit {
            return Ok(residual);
        }
        self.x.fill(0.0)?;
        self.recompute_residual()
    }

    fn recompute_residual(&mut self) -> Result<f64> {
        self.operator.apply(self.x, &mut self.residual)?;
        subtract_from(1.0 / self.rhs_norm, self.rhs, &mut self.residual, &mut self.sums.squares)?;
        self.projected_norm(self.sums.squares.total(self.sums.comm)?.sqrt())
    }

    /// Takes the null space out of the residual, whose norm is `unprojected`.
    fn projected_norm(&mut self, unprojected: f64) -> Result<f64> {
        let Some(null_space) = self.null_space else { return Ok(unprojected) };
        null_space.project(&mut self.residual)?;
        norm(&self.residual, &mut self.sums.squares, self.sums.comm)
    }

    /// The residual that a random change in the last bit of each entry of `x` causes.
    fn round_off_floor(&mut self) -> Result<f64> {
        fill_with_noise(&mut self.direction)?;
        weigh(f64::EPSILON, self.x, &mut self.direction)?;
        self.operator.apply(&self.direction, &mut self.scratch)?;
        Ok(norm(&self.scratch, &mut self.sums.squares, self.sums.comm)? / self.rhs_norm)
    }

    /// Makes the next direction from a residual of about this `norm`.
    fn turn(&mut self, preconditioner: &mut dyn Preconditioner<B>, norm: f64) -> Result<()> {
        let Self { residual, direction, scratch, sums, .. } = self;
        let owed = std::mem::take(&mut self.owes_step).then_some((self.rhs_norm, &mut *self.x));
        match preconditioner.apply_in_single(residual, norm)? {
            Some(correction) => sums.turn(correction, residual, direction, owed),
            None => {
                preconditioner.apply(residual, scratch)?;
                sums.turn(scratch, residual, direction, owed)
            }
        }
    }

    /// One iteration, from a residual of this `norm`. The host of a lone rank waits only at its end.
    fn step(&mut self, preconditioner: &mut dyn Preconditioner<B>, norm: f64) -> Result<Step> {
        self.iterations += 1;
        if !std::mem::take(&mut self.has_turned) {
            self.turn(preconditioner, norm)?;
        }
        let Self { residual, direction, scratch, sums, .. } = self;
        self.operator.apply(direction, scratch)?;
        dot(direction, scratch, &mut sums.energy)?;
        Sum::complete(sums.comm, &mut [&mut sums.energy])?;
        descend(
            Scalar::Quotient(&sums.alignment, &sums.energy),
            scratch,
            residual,
            &mut sums.squares,
        )?;
        self.null_space.map_or(Ok(()), |null_space| null_space.project(residual))?;
        Ok(Step { alignment: sums.alignment.get()?, energy: sums.energy.get()? })
    }

    /// The norm of the residual after a step, which was `before` it.
    ///
    /// If another step `will_follow`, several ranks turn first. The norm then travels with the next
    /// alignment, and an iteration takes two sums over the ranks rather than three.
    fn measure(
        &mut self,
        preconditioner: &mut dyn Preconditioner<B>,
        before: f64,
        will_follow: bool,
    ) -> Result<f64> {
        self.has_turned = will_follow && !self.sums.comm.is_alone();
        if !self.has_turned {
            return Ok(self.sums.squares.total(self.sums.comm)?.sqrt());
        }
        self.turn(preconditioner, before)?;
        Ok(self.sums.squares.get()?.sqrt())
    }

    /// Takes the step that `x` is owed.
    fn settle(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.owes_step) {
            return Ok(());
        }
        advance(
            Scalar::Quotient(&self.sums.alignment, &self.sums.energy),
            self.rhs_norm,
            &self.direction,
            self.x,
        )
    }

    fn failure(&self, residual: f64, cause: impl ToString) -> Error {
        Error::NotConverged { iterations: self.iterations, residual, cause: cause.to_string() }
    }
}

impl<B: Backend> Sums<B> {
    /// Makes the next direction from `correction`. If there was an earlier one, `owed` holds the
    /// solution's unit and the solution, which first moves along that.
    fn turn<S: Real>(
        &mut self,
        correction: &Vector<S, B>,
        residual: &Vector<f64, B>,
        direction: &mut Vector<f64, B>,
        owed: Option<(f64, &mut Vector<f64, B>)>,
    ) -> Result<()> {
        std::mem::swap(&mut self.alignment, &mut self.last_alignment);
        dot(correction, residual, &mut self.alignment)?;
        Sum::complete(self.comm, &mut [&mut self.alignment, &mut self.squares])?;
        let Some((unit, x)) = owed else { return convert(1.0, correction, direction) };
        let alpha = Scalar::Quotient(&self.last_alignment, &self.energy);
        let beta = Scalar::Quotient(&self.alignment, &self.last_alignment);
        advance_and_turn(alpha, beta, unit, correction, x, direction)
    }
}

/// The Euclidean norm over all ranks, even where its square is out of range.
pub(crate) fn norm<B: Backend>(
    vector: &Vector<f64, B>,
    squares: &mut Sum<B>,
    comm: Comm,
) -> Result<f64> {
    sum_of_squares(1.0, vector, squares)?;
    let scale = match squares.total(comm)? {
        square if square < 1e-200 => 1e200,
        f64::INFINITY => 1e-200,
        square => return Ok(square.sqrt()),
    };
    sum_of_squares(scale, vector, squares)?;
    Ok(squares.total(comm)?.sqrt() / scale)
}

elementwise! {
    fn sum_of_squares(scale; x;) -> sum { sum = (scale * x) * (scale * x); }
    fn dot<S>(; left: S, right;) -> sum { sum = left * right; }
    fn subtract_from(scale; rhs; residual) -> sum { residual = scale * (rhs - residual); sum = residual * residual; }
    fn weigh(scale; weight; x) { x *= scale * weight; }
    fn descend(alpha; product; residual) -> sum { residual -= alpha * product; sum = residual * residual; }
    fn advance(alpha, unit; direction; x) { x += unit * (alpha * direction); }
    fn advance_and_turn<S>(alpha, beta, unit; correction: S; x, direction) {
        x += unit * (alpha * direction);
        direction = correction + beta * direction;
    }
}
