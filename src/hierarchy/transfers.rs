//! The ways from a level to the next.

use std::cell::RefCell;

use crate::Result;
use crate::device::{Vector, convert, elementwise};
use crate::operator::{Executor, Migration, Precision, Transfer};
use crate::solver::LevelTransfer;

pub(super) type Way<T, B> = Box<dyn LevelTransfer<T, B>>;

impl<T: Precision, B: Executor> LevelTransfer<T, B> for Transfer<T, B> {
    fn prolong(&self, coarse: &Vector<T, B>, fine: &mut Vector<T, B>) -> Result<()> {
        self.prolong(coarse, fine)
    }

    fn restrict(&self, fine: &Vector<T, B>, coarse: &mut Vector<T, B>) -> Result<()> {
        self.restrict(fine, coarse)
    }
}

impl<T: Precision, B: Executor> LevelTransfer<T, B> for Migration<T, B> {
    fn prolong(&self, coarse: &Vector<T, B>, fine: &mut Vector<T, B>) -> Result<()> {
        self.add_back(coarse, fine)
    }

    fn restrict(&self, fine: &Vector<T, B>, coarse: &mut Vector<T, B>) -> Result<()> {
        self.forward(fine, coarse)
    }
}

/// The transfer between a space and the multilinear functions on its nodes.
pub(super) struct SameNodes;

impl<T: Precision, B: Executor> LevelTransfer<T, B> for SameNodes {
    fn prolong(&self, coarse: &Vector<T, B>, fine: &mut Vector<T, B>) -> Result<()> {
        add(coarse, fine)
    }

    fn restrict(&self, fine: &Vector<T, B>, coarse: &mut Vector<T, B>) -> Result<()> {
        convert(1.0, fine, coarse)
    }
}

/// Two transfers, with no level between them.
struct Chain<T, B> {
    upper: Way<T, B>,
    between: RefCell<Vector<T, B>>,
    lower: Way<T, B>,
}

/// The way down by `upper` to a vector of `len` entries, and on by `lower`.
pub(super) fn chain<T: Precision, B: Executor>(
    backend: &B,
    upper: Way<T, B>,
    len: usize,
    lower: Way<T, B>,
) -> Result<Way<T, B>> {
    let between = RefCell::new(Vector::zeros(backend, "between levels", [len])?);
    Ok(Box::new(Chain { upper, between, lower }))
}

impl<T: Precision, B: Executor> LevelTransfer<T, B> for Chain<T, B> {
    fn prolong(&self, coarse: &Vector<T, B>, fine: &mut Vector<T, B>) -> Result<()> {
        let between = &mut *self.between.borrow_mut();
        between.fill(T::ZERO)?;
        self.lower.prolong(coarse, between)?;
        self.upper.prolong(between, fine)
    }

    fn restrict(&self, fine: &Vector<T, B>, coarse: &mut Vector<T, B>) -> Result<()> {
        let between = &mut *self.between.borrow_mut();
        self.upper.restrict(fine, between)?;
        self.lower.restrict(between, coarse)
    }
}

elementwise! {
    fn add(; term; total) { total += term; }
}
