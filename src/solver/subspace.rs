//! The search space of an eigensolver, and the Rayleigh-Ritz step that renews it.
//!
//! Its basis is orthonormal in the stiffness, not in the mass. The small matrix then holds the
//! reciprocals of the eigenvalues, so its round-off is relative to the lowest mode, however graded
//! the mesh. Products with the operators are made afresh where they are needed, as that costs no more
//! than updating stored ones, and takes half the memory.

use nalgebra::{DMatrix, DVector};

use super::LinearOperator;
use super::block::{combine, dot_products};
use crate::Result;
use crate::device::{Backend, Vector, elementwise};

/// A direction that keeps this share of its energy, once the others are taken out of it, is made
/// orthogonal to them by one pass.
const INDEPENDENT: f64 = 1e-4;

/// What is not independent in the last of this many passes lies in the space already.
const PASSES: usize = 3;

/// The two operators of `stiffness x = eigenvalue mass x`.
pub(crate) struct Pencil<'a, B: Backend> {
    pub stiffness: &'a dyn LinearOperator<f64, B>,
    pub mass: &'a dyn LinearOperator<f64, B>,
    /// A basis of the stiffness's null space, orthonormal in the mass. It is kept out of the search.
    pub null: &'a [Vector<f64, B>],
}

pub(super) struct Subspace<'a, B: Backend> {
    backend: B,
    pub pencil: Pencil<'a, B>,
    /// The mass times each null vector.
    null_loads: Vec<Vector<f64, B>>,
    /// The Ritz vectors, lowest first, and then the directions that they last moved in.
    pub basis: Vec<Vector<f64, B>>,
    /// How many of them are Ritz vectors.
    pub width: usize,
    /// The mass in that basis.
    mass: DMatrix<f64>,
    /// Vectors that are free for other uses.
    pub spare: Vec<Vector<f64, B>>,
}

impl<'a, B: Backend> Subspace<'a, B> {
    /// The span of `start`, which is not empty.
    pub fn new(pencil: Pencil<'a, B>, start: Vec<Vector<f64, B>>) -> Result<Self> {
        let mut subspace = Self {
            backend: start[0].backend().clone(),
            null_loads: Vec::new(),
            basis: Vec::new(),
            width: start.len(),
            mass: DMatrix::zeros(0, 0),
            spare: Vec::new(),
            pencil,
        };
        for null in subspace.pencil.null {
            let mut load = subspace.vector()?;
            subspace.pencil.mass.apply(null, &mut load)?;
            subspace.null_loads.push(load);
        }
        subspace.advance(start, subspace.width)?;
        Ok(subspace)
    }

    /// A vector with any entries.
    pub fn vector(&mut self) -> Result<Vector<f64, B>> {
        let zeros = || Vector::zeros(&self.backend, "search space", [self.pencil.mass.len()]);
        self.spare.pop().map_or_else(zeros, Ok)
    }

    fn vectors(&mut self, count: usize) -> Result<Vec<Vector<f64, B>>> {
        (0..count).map(|_| self.vector()).collect()
    }

    /// Keeps only the Ritz vectors, and measures them anew, which clears the round-off of all steps.
    pub fn restart(&mut self) -> Result<()> {
        self.spare.extend(self.basis.drain(self.width..));
        let ritz = std::mem::take(&mut self.basis);
        self.mass = DMatrix::zeros(0, 0);
        self.advance(ritz, self.width)
    }

    /// Finds the best vectors in the span of the basis and `fresh`. The basis becomes those, and the
    /// directions in which all but the first `settled` have moved.
    pub fn advance(&mut self, fresh: Vec<Vector<f64, B>>, settled: usize) -> Result<()> {
        let (orthonormal, mass) = self.extend(fresh)?;
        let (_, vectors) = descending_eigen(&mass);
        let size = vectors.ncols();
        self.width = self.width.min(size);
        let (width, moving) = (self.width, self.width.saturating_sub(settled));

        let mut kept = vectors.columns(0, width).into_owned();
        if size > width && moving > 0 {
            // The part of the old Ritz vectors that the new ones leave out.
            let left_out = vectors.columns(width, size - width);
            let moves =
                left_out.rows(0, width).transpose() * kept.view((0, settled), (width, moving));
            let directions = left_out * moves.qr().q();
            kept = kept.resize_horizontally(width + directions.ncols(), 0.0);
            kept.columns_mut(width, directions.ncols()).copy_from(&directions);
        }
        self.mass = kept.transpose() * mass * &kept;
        self.replace(0, &(orthonormal * kept))
    }

    /// Appends `fresh` to the basis. Returns the weights of an orthonormal basis of the whole, which
    /// begins with the old one, and the mass in that.
    fn extend(&mut self, fresh: Vec<Vector<f64, B>>) -> Result<(DMatrix<f64>, DMatrix<f64>)> {
        let (old, new) = (self.basis.len(), fresh.len());
        self.basis.extend(fresh);
        self.deflate(old)?;
        let mut pass = 1;
        loop {
            let dots = self.measure(old)?;
            let (weights, is_final) = orthonormalised(&dots.columns(0, new).into(), pass == PASSES);
            if !is_final {
                self.replace(old, &weights)?;
                pass += 1;
                continue;
            }
            let mut mass = self.mass.clone().resize(old + new, old + new, 0.0);
            mass.rows_mut(old, new).copy_from(&dots.columns(new, new).transpose());
            mass.columns_mut(old, new).copy_from(&dots.columns(new, new));
            let mut whole = DMatrix::identity(old + new, old + weights.ncols());
            whole.columns_mut(old, weights.ncols()).copy_from(&weights);
            let mass = whole.transpose() * mass * &whole;
            return Ok((whole, mass));
        }
    }

    /// The products of the basis with its vectors from `first` on: in the stiffness, then in the mass.
    fn measure(&mut self, first: usize) -> Result<DMatrix<f64>> {
        let mut products = self.vectors(2 * (self.basis.len() - first))?;
        let operators = [self.pencil.stiffness, self.pencil.mass].into_iter();
        let factors = operators.flat_map(|op| self.basis[first..].iter().map(move |x| (op, x)));
        for ((operator, vector), product) in factors.zip(&mut products) {
            operator.apply(vector, product)?;
        }
        let dots = dot_products(&self.basis, &products, self.pencil.mass.comm())?;
        self.spare.extend(products);
        Ok(dots)
    }

    /// Replaces the basis from `first` on by combinations of all of it.
    fn replace(&mut self, first: usize, weights: &DMatrix<f64>) -> Result<()> {
        let mut results = self.vectors(weights.ncols())?;
        combine(&self.basis, weights, &mut results)?;
        self.spare.extend(self.basis.splice(first.., results));
        self.deflate(first)
    }

    /// Takes the null space out of the basis from `first` on.
    fn deflate(&mut self, first: usize) -> Result<()> {
        if self.null_loads.is_empty() {
            return Ok(());
        }
        let shares = dot_products(&self.null_loads, &self.basis[first..], self.pencil.mass.comm())?;
        for (vector, shares) in self.basis[first..].iter_mut().zip(shares.column_iter()) {
            for (null, &share) in self.pencil.null.iter().zip(&shares) {
                take_out(share, null, vector)?;
            }
        }
        Ok(())
    }
}

/// The weights that make some new vectors orthonormal, to each other and to the old ones, and whether
/// they do so accurately. `dots` holds the products of the old and then the new with the new.
fn orthonormalised(dots: &DMatrix<f64>, may_drop: bool) -> (DMatrix<f64>, bool) {
    let (new, old) = (dots.ncols(), dots.nrows() - dots.ncols());
    let (cross, own) = (dots.rows(0, old), dots.rows(old, new));
    let scale = |energy: f64| if energy > 0.0 { energy.sqrt().recip() } else { 0.0 };
    let scales = DMatrix::from_diagonal(&own.diagonal().map(scale));
    let (shares, vectors) =
        descending_eigen(&(&scales * (own - cross.transpose() * cross) * &scales));

    let independent = shares.iter().filter(|&&share| share > INDEPENDENT).count();
    let kept = if may_drop { independent } else { new };
    let stretches = shares.rows(0, kept).map(|share| scale(share.max(64.0 * f64::EPSILON)));
    let among_new = scales * vectors.columns(0, kept) * DMatrix::from_diagonal(&stretches);
    let mut weights = DMatrix::zeros(old + new, kept);
    weights.rows_mut(0, old).copy_from(&-(cross * &among_new));
    weights.rows_mut(old, new).copy_from(&among_new);
    (weights, kept == independent)
}

/// The eigenvalues and eigenvectors of a matrix that is symmetric but for round-off, largest first.
fn descending_eigen(matrix: &DMatrix<f64>) -> (DVector<f64>, DMatrix<f64>) {
    let eigen = ((matrix + matrix.transpose()) / 2.0).symmetric_eigen();
    let mut order = Vec::from_iter(0..matrix.nrows());
    order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
    (eigen.eigenvalues.select_rows(&order), eigen.eigenvectors.select_columns(&order))
}

elementwise! {
    pub(super) fn take_out(share; part; whole) { whole -= share * part; }
}
