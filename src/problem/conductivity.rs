//! Conductivity, as a scalar or as a symmetric positive definite tensor.

use std::fmt;
use std::sync::Arc;

use super::field::{Field, refuse_at};
use crate::mesh::Point;
use crate::{Error, Result};

type Matrix = [[f64; 3]; 3];

/// How many points are evaluated at a time, into a buffer on the stack.
const BATCH: usize = 128;

/// The relative difference up to which two mirrored entries count as equal.
const SYMMETRY_TOLERANCE: f64 = 1e-12;

/// The coefficient of the gradient.
#[derive(Clone, Debug, PartialEq)]
pub enum Conductivity {
    /// The same in every direction.
    Isotropic(Field),
    /// A tensor in the axes of the mesh file.
    Tensor(Tensor),
}

/// A conductivity of one to three rows and columns. The others are zero.
#[derive(Clone, Debug)]
pub struct Tensor {
    rows: Arc<[Vec<Field>]>,
    place: Arc<str>,
}

impl Tensor {
    /// Takes square `rows`, and checks them at once if they are constant.
    pub(super) fn new(rows: Vec<Vec<Field>>, place: &str) -> Result<Self> {
        let tensor = Self { rows: rows.into(), place: place.into() };
        if let Some(mut matrix) = tensor.as_constant() {
            tensor.check(&mut matrix).map_err(|cause| Error::input(place, cause))?;
        }
        Ok(tensor)
    }

    fn entries(&self) -> impl Iterator<Item = (usize, usize, &Field)> {
        let rows = self.rows.iter().enumerate();
        rows.flat_map(|(i, row)| row.iter().enumerate().map(move |(j, field)| (i, j, field)))
    }

    fn as_constant(&self) -> Option<Matrix> {
        let mut matrix = Matrix::default();
        for (i, j, field) in self.entries() {
            matrix[i][j] = field.as_constant()?;
        }
        Some(matrix)
    }

    /// Says what is wrong with `matrix`, or makes it symmetric to the last bit.
    fn check(&self, matrix: &mut Matrix) -> Result<(), String> {
        let size = self.rows.len();
        for i in 0..size {
            for j in 0..i {
                let (lower, upper) = (matrix[i][j], matrix[j][i]);
                let scale = matrix[i][i].abs().sqrt() * matrix[j][j].abs().sqrt();
                if (lower - upper).abs() > SYMMETRY_TOLERANCE * scale {
                    return Err(format!("must be symmetric, but has {upper} opposite {lower}"));
                }
                matrix[i][j] = upper;
            }
        }
        // A symmetric matrix is positive definite when elimination meets only positive pivots.
        let mut rest = *matrix;
        for k in 0..size {
            if rest[k][k] <= 0.0 {
                let rows: Vec<_> = matrix[..size].iter().map(|row| &row[..size]).collect();
                return Err(format!("must be positive definite, but is {rows:?}"));
            }
            for i in k + 1..size {
                for j in k + 1..size {
                    rest[i][j] -= rest[i][k] / rest[k][k] * rest[k][j];
                }
            }
        }
        Ok(())
    }
}

impl Conductivity {
    /// The entries that are given, each with its row and column.
    pub(super) fn entries(&self) -> impl Iterator<Item = (usize, usize, &Field)> {
        let (scalar, tensor) = match self {
            Self::Isotropic(field) => (Some([0, 1, 2].map(|i| (i, i, field))), None),
            Self::Tensor(tensor) => (None, Some(tensor.entries())),
        };
        scalar.into_iter().flatten().chain(tensor.into_iter().flatten())
    }

    /// The tensor, if it depends on neither position nor time.
    pub fn as_constant(&self) -> Option<Matrix> {
        match self {
            Self::Isotropic(field) => field.as_constant().map(isotropic),
            Self::Tensor(tensor) => {
                let matrix = tensor.as_constant()?;
                Some([0, 1, 2].map(|i| [0, 1, 2].map(|j| matrix[i.min(j)][i.max(j)])))
            }
        }
    }

    /// The tensor at `time`, if it is the same everywhere and valid.
    pub(crate) fn as_uniform(&self, time: f64) -> Option<Matrix> {
        let mut tensor = [Matrix::default()];
        self.as_constant().or_else(|| {
            let is_uniform = self.entries().all(|entry| !entry.2.formula().depends_on_position());
            (is_uniform && self.evaluate(&[[0.0; 3]], time, &mut tensor).is_ok())
                .then_some(tensor[0])
        })
    }

    /// Writes the tensor at each of `points`, and refuses one that is not symmetric and positive
    /// definite.
    pub fn evaluate(&self, points: &[Point], time: f64, tensors: &mut [Matrix]) -> Result<()> {
        assert_eq!(points.len(), tensors.len(), "one tensor for each point");
        let mut buffer = [0.0; BATCH];
        for (points, tensors) in points.chunks(BATCH).zip(tensors.chunks_mut(BATCH)) {
            let values = &mut buffer[..points.len()];
            match self {
                Self::Isotropic(field) => {
                    field.evaluate(points, time, values)?;
                    tensors.iter_mut().zip(&*values).for_each(|(k, &value)| *k = isotropic(value));
                }
                Self::Tensor(tensor) => {
                    tensors.fill(Matrix::default());
                    for (i, j, field) in tensor.entries() {
                        field.evaluate(points, time, values)?;
                        tensors.iter_mut().zip(&*values).for_each(|(k, &value)| k[i][j] = value);
                    }
                    for (matrix, &point) in tensors.iter_mut().zip(points) {
                        tensor.check(matrix).map_err(|cause| {
                            let time = self.depends_on_time().then_some(time);
                            refuse_at(&tensor.place, &cause, point, time)
                        })?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Writes the divergence of the tensor at each of `points`: component j is the sum over i of
    /// d K_ij / d x_i.
    pub fn divergence(&self, points: &[Point], time: f64, out: &mut [Point]) {
        assert_eq!(points.len(), out.len(), "one vector for each point");
        out.fill([0.0; 3]);
        let mut buffer = [0.0; BATCH];
        for (i, j, field) in self.entries().filter(|entry| entry.2.as_constant().is_none()) {
            let slope = field.derivative(i);
            for (points, out) in points.chunks(BATCH).zip(out.chunks_mut(BATCH)) {
                slope.evaluate(points, time, &mut buffer[..points.len()]);
                out.iter_mut().zip(&buffer).for_each(|(sum, value)| sum[j] += value);
            }
        }
    }

    /// Whether any entry uses `t`.
    pub fn depends_on_time(&self) -> bool {
        self.entries().any(|(_, _, field)| field.depends_on_time())
    }
}

fn isotropic(value: f64) -> Matrix {
    [[value, 0.0, 0.0], [0.0, value, 0.0], [0.0, 0.0, value]]
}

impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        self.rows == other.rows
    }
}

impl fmt::Display for Conductivity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let list = |items: Vec<String>| format!("[{}]", items.join(", "));
        match self {
            Self::Isotropic(field) => field.fmt(formatter),
            Self::Tensor(tensor) => {
                let row = |row: &Vec<Field>| list(row.iter().map(Field::to_string).collect());
                formatter.write_str(&list(tensor.rows.iter().map(row).collect()))
            }
        }
    }
}
