//! The kinds of cell kernel, and the numbers that each reads per cell.

use crate::basis::Quadrature;

/// Where the diffusion term gets `G = det(J) J^-1 K J^-T` from. Symmetric matrices list their
/// diagonal and then xy, xz, yz.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Diffusion {
    /// There is no such term.
    Absent,
    /// `G` is constant and diagonal: d factors.
    Orthogonal,
    /// `G` is constant: d (d + 1) / 2 factors.
    Affine,
    /// The cell was cut from a straight simplex, and has the factors of the affine cell on its edges
    /// at the first corner. Only the CPU has this kernel.
    Simplex,
    /// One factor times the `G` of the shape with `K = 1`.
    Multilinear,
    /// `G` times the weight at each point: `[entry][point]`.
    Stored,
    /// The whole weighted matrix on `(u, reference gradient)` at each point: `[row][column][point]`.
    General,
}

/// Where the mass term gets `c det(J)` from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Mass {
    /// There is no such term.
    Absent,
    /// It is constant: one factor.
    Affine,
    /// One factor times the determinant of the shape.
    Multilinear,
    /// Its product with the weight, at each point.
    Stored,
}

/// All that a cell kernel is specialised on, apart from the precision.
///
/// A cell's factors are its shape, then those of the diffusion, then those of the mass. Only
/// multilinear kinds have a shape: the cell's monomials 1 to 2^d - 1 about its centre, of d
/// components each, stretched so that `K` becomes the identity and scaled to a size near 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Kind {
    /// Of the cells. Faces with a Robin term are mass cells of one dimension less.
    pub dimension: usize,
    /// Of the shape functions.
    pub degree: usize,
    /// The points of integration.
    pub quadrature: Quadrature,
    /// The term in gradients.
    pub diffusion: Diffusion,
    /// The term in values.
    pub mass: Mass,
    /// Whether the cells have hanging nodes, and so a mask each.
    pub hanging: bool,
}

impl Kind {
    /// Nodes per cell.
    pub fn nodes(&self) -> usize {
        (self.degree + 1).pow(self.dimension as u32)
    }

    /// Quadrature points along one axis.
    pub fn points_per_axis(&self) -> usize {
        self.degree + 1 + usize::from(self.quadrature == Quadrature::Over)
    }

    /// Quadrature points per cell.
    pub fn points(&self) -> usize {
        self.points_per_axis().pow(self.dimension as u32)
    }

    /// Whether the operator on a cell is a sum of Kronecker products of 1D matrices.
    pub fn is_kronecker(&self) -> bool {
        self.diffusion == Diffusion::Orthogonal && matches!(self.mass, Mass::Absent | Mass::Affine)
    }

    /// Whether a term has factors for each point.
    pub fn has_stored_term(&self) -> bool {
        matches!(self.diffusion, Diffusion::Stored | Diffusion::General)
            || self.mass == Mass::Stored
    }

    /// Where the diffusion's factors start.
    pub fn diffusion_offset(&self) -> usize {
        let has_shape = self.diffusion == Diffusion::Multilinear || self.mass == Mass::Multilinear;
        if has_shape { ((1 << self.dimension) - 1) * self.dimension } else { 0 }
    }

    /// Where the mass's factors start.
    pub fn mass_offset(&self) -> usize {
        let d = self.dimension;
        self.diffusion_offset()
            + match self.diffusion {
                Diffusion::Absent => 0,
                Diffusion::Orthogonal => d,
                Diffusion::Affine | Diffusion::Simplex => d * (d + 1) / 2,
                Diffusion::Multilinear => 1,
                Diffusion::Stored => d * (d + 1) / 2 * self.points(),
                Diffusion::General => (d + 1) * (d + 1) * self.points(),
            }
    }

    /// Factors per cell.
    pub fn factors(&self) -> usize {
        self.mass_offset()
            + match self.mass {
                Mass::Absent => 0,
                Mass::Affine | Mass::Multilinear => 1,
                Mass::Stored => self.points(),
            }
    }
}

/// Where a symmetric matrix of `dimension` lists the entry in `row` and `column`.
pub(crate) const fn symmetric_entry(dimension: usize, row: usize, column: usize) -> usize {
    if row == column { row } else { dimension + row + column - 1 }
}
