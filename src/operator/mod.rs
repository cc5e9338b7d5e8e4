//! Matrix-free operators: gather, sum factorisation, a pointwise step, and scatter.

mod batches;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod exchange;
mod executor;
mod factors;
mod form;
mod kind;
mod patches;
mod probe;
mod relaxation;
mod step;
mod sub_cells;
mod tables;
#[cfg(test)]
pub(crate) mod tests;
mod transfer;
mod whole_cells;

use std::sync::Arc;

pub use cpu::Precision;
pub use executor::Executor;
pub use relaxation::Relaxation;
pub use step::{Helmholtz, Jet, Site, Step};

pub(crate) use exchange::Migration;
pub(crate) use form::{Coefficient, Form, Terms, point_matrix};
pub(crate) use sub_cells::SubCells;
pub(crate) use transfer::Transfer;

use crate::Result;
use crate::basis::Quadrature;
use crate::device::{Backend, Real, Vector};
use crate::space::Space;
use executor::{CellJob, CellLoop};
use factors::Integrand;
use probe::Probed;

/// How the results of cells that share unknowns are added up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scatter {
    /// `Colored` on the CPU and `Atomic` on a GPU, which are the fastest there.
    #[default]
    Auto,
    /// Only cells that share nothing run at once. The same bits on every run.
    Colored,
    /// Atomic additions, in whatever order the threads arrive.
    Atomic,
    /// A copy of the result for each CPU thread, or a few copies on a GPU, summed at the end.
    Duplicated,
}

/// The choices that an [`Operator`] is built with.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The points of integration.
    pub quadrature: Quadrature,
    /// How cells add up.
    pub scatter: Scatter,
}

/// The matrix of a bilinear form on a [`Space`], never assembled, in precision `T` on backend `B`.
pub struct Operator<T, B> {
    backend: B,
    space: Arc<Space>,
    cells: Box<dyn CellLoop<T, B>>,
}

impl<T: Precision, B: Executor> Operator<T, B> {
    /// The operator of `step`. Each of `fields` holds the unknowns of a function of `space`, which the
    /// step finds in [`Site::fields`].
    ///
    /// ```
    /// use fem_solve::device::{Cpu, Vector};
    /// use fem_solve::mesh::{Forest, Mesh};
    /// use fem_solve::operator::{Jet, Operator, Options, Site};
    /// use fem_solve::space::Space;
    ///
    /// let square = Forest::new(Mesh::lattice(&[4, 4], 1, |point| point)?);
    /// let space = Space::continuous(&Cpu, square, 3, &[])?;
    /// // -Laplace u + x u
    /// let step = |site: &Site, u: Jet| Jet { value: site.position[0] * u.value, ..u };
    /// let operator = Operator::new(&Cpu, &space, step, &[], Options::default())?;
    ///
    /// let one = Vector::from_vec(&Cpu, "one", [space.dofs()], space.interpolate(|_| 1.0))?;
    /// let mut product = operator.vector("product")?;
    /// operator.apply(&one, &mut product)?;
    /// assert!((product.as_slice().iter().sum::<f64>() - 0.5).abs() < 1e-12);
    /// # Ok::<(), fem_solve::Error>(())
    /// ```
    pub fn new(
        backend: &B,
        space: &Arc<Space>,
        step: impl Step,
        fields: &[&[f64]],
        options: Options,
    ) -> Result<Self> {
        let form = Probed::new(space, &step, fields, options.quadrature.rule(space.degree()))?;
        Self::from_form(backend, space, &form, 1.0, options)
    }

    /// The operator of `form` times `scale`. The scale is applied before rounding to `T`.
    pub(crate) fn from_form(
        backend: &B,
        space: &Arc<Space>,
        form: &dyn Form,
        scale: f64,
        Options { quadrature, scatter }: Options,
    ) -> Result<Self> {
        let integrand = &mut Integrand::new(space, form, quadrature);
        integrand.on_host = B::ON_HOST;
        let cells = backend.cell_loop(CellJob { space, integrand, scale, scatter })?;
        Ok(Self { backend: backend.clone(), space: space.clone(), cells })
    }

    /// The space that it acts on.
    pub fn space(&self) -> &Arc<Space> {
        &self.space
    }

    /// A vector of zeros that it can act on.
    pub fn vector(&self, label: &str) -> Result<Vector<T, B>> {
        Vector::zeros(&self.backend, label, [self.space.dofs()])
    }

    /// Sets `dst = A src` in the free rows, and to zero in the fixed ones.
    pub fn apply(&self, src: &Vector<T, B>, dst: &mut Vector<T, B>) -> Result<()> {
        self.apply_all_rows(src, dst)?;
        clear_fixed(&self.space, dst)
    }

    /// Sets `dst = A src` in the fixed rows too, which then hold what the conditions supply.
    pub fn apply_all_rows(&self, src: &Vector<T, B>, dst: &mut Vector<T, B>) -> Result<()> {
        self.check(&[src, dst])?;
        self.cells.apply(src, dst)
    }

    /// Makes one smoother `step` from `src` into `out`. `product` is scratch.
    pub(crate) fn relax(
        &self,
        step: Relaxation<T, B>,
        src: &Vector<T, B>,
        product: &mut Vector<T, B>,
        out: &mut Vector<T, B>,
    ) -> Result<()> {
        self.check(&[src, product, out, step.rhs, step.scale.unwrap_or(src)])?;
        self.cells.relax(step, src, product, out)
    }

    /// The diagonal, and zero in the fixed rows. It is exact at hanging nodes too.
    pub fn diagonal(&self) -> Result<Vector<T, B>> {
        let mut diagonal = self.vector("diagonal")?;
        self.cells.diagonal(&mut diagonal)?;
        clear_fixed(&self.space, &mut diagonal)?;
        Ok(diagonal)
    }

    fn check(&self, vectors: &[&Vector<T, B>]) -> Result<()> {
        vectors.iter().try_for_each(|vector| vector.expect_extents([self.space.dofs()]))
    }
}

/// Zeroes the entries of `vector` that Dirichlet conditions fix, and its ghosts.
pub(crate) fn clear_fixed<T: Real, B: Backend>(
    space: &Space,
    vector: &mut Vector<T, B>,
) -> Result<()> {
    vector.view_mut().slice(0, space.fixed().start..)?.fill(T::ZERO)
}
