//! The 1D tables that the cell kernels of both backends read.

use crate::basis::{self, Quadrature, Table};

/// The shape functions of one degree at the points of one quadrature.
pub(crate) struct ShapeTables {
    /// The quadrature points, measured from the middle of the cell.
    pub points: Vec<f64>,
    /// Their weights.
    pub weights: &'static [f64],
    /// From nodes to values at the points. Symmetric about its centre.
    pub values: Table,
    /// From nodes to slopes at the points. Antisymmetric about its centre.
    pub slopes: Table,
    /// From values at the points to slopes there. Antisymmetric about its centre.
    pub derivative: Table,
    /// The 1D mass matrix.
    pub mass: Table,
    /// The 1D stiffness matrix.
    pub stiffness: Table,
}

impl ShapeTables {
    /// The tables of `degree` under `quadrature`.
    pub fn new(degree: usize, quadrature: Quadrature) -> Self {
        let (nodes, rule) = (basis::nodes(degree), quadrature.rule(degree));
        let (values, slopes) =
            (Table::values(nodes, &rule.points), Table::slopes(nodes, &rule.points));
        let gram = |table: &Table| {
            let entry = |i, j| {
                rule.weights
                    .iter()
                    .enumerate()
                    .map(|(q, w)| w * table[(q, i)] * table[(q, j)])
                    .sum()
            };
            Table::from_fn(nodes.len(), nodes.len(), entry)
        };
        Self {
            points: rule.points.iter().map(|x| x - 0.5).collect(),
            weights: &rule.weights,
            derivative: Table::slopes(&rule.points, &rule.points),
            mass: gram(&values),
            stiffness: gram(&slopes),
            values,
            slopes,
        }
    }

    /// The products of two shape functions' values or slopes, `[point][node]`, by the number of
    /// slopes among the two. Summing against them gives the diagonal of an operator.
    pub fn squares(&self) -> [Table; 3] {
        let Self { values, slopes, .. } = self;
        [(values, values), (values, slopes), (slopes, slopes)].map(|(a, b)| {
            Table::from_fn(a.rows(), a.columns(), |point, node| a[(point, node)] * b[(point, node)])
        })
    }
}

/// The even-odd form of a table that is symmetric or antisymmetric about its centre, which halves the
/// multiplications.
///
/// Only the upper half of the rows is kept. Column `j` of the left half multiplies the sum of inputs
/// `j` and `last - j`, column `last - j` their difference, and a middle column the middle input.
pub(crate) fn even_odd(table: &Table) -> Table {
    let last = table.columns() - 1;
    Table::from_fn(table.rows().div_ceil(2), table.columns(), |row, column| {
        let (own, mirror) = (table[(row, column)], table[(row, last - column)]);
        if 2 * column <= last { (own + mirror) / 2.0 } else { (mirror - own) / 2.0 }
    })
}
