//! Symbolic differentiation.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_10};

use super::graph::{Graph, Id, Node};
use super::operation::Binary::{self, Add, Divide, Less, Multiply, Power, Subtract};
use super::operation::Unary;

impl Graph {
    /// The derivative of `root` with respect to the coordinate `axis`.
    pub(super) fn derivative(&mut self, root: Id, axis: usize) -> Id {
        let mut slopes: Vec<Id> = Vec::with_capacity(root + 1);
        for id in 0..=root {
            slopes.push(match self.nodes[id] {
                Node::Constant(_) | Node::Time => self.constant(0.0),
                Node::Coordinate(along) => self.constant(f64::from(along == axis)),
                Node::Unary(Unary::Negate, a) => self.unary(Unary::Negate, slopes[a]),
                Node::Unary(operation, a) => {
                    let outer = self.unary_slope(operation, a, id);
                    self.binary(Multiply, outer, slopes[a])
                }
                Node::Binary(operation, a, b) => {
                    self.binary_slope(operation, [a, b], [slopes[a], slopes[b]], id)
                }
                Node::If(condition, a, b) => self.choose(condition, slopes[a], slopes[b]),
            });
        }
        slopes[root]
    }

    /// The derivative of `result = operation(a)` with respect to `a`.
    fn unary_slope(&mut self, operation: Unary, a: Id, result: Id) -> Id {
        let [zero, one, two] = [0.0, 1.0, 2.0].map(|value| self.constant(value));
        match operation {
            Unary::Negate => self.constant(-1.0),
            Unary::Not => zero,
            Unary::Sin => self.unary(Unary::Cos, a),
            Unary::Cos => {
                let sine = self.unary(Unary::Sin, a);
                self.unary(Unary::Negate, sine)
            }
            Unary::Tan | Unary::Tanh => {
                let square = self.binary(Power, result, two);
                self.binary(if operation == Unary::Tan { Add } else { Subtract }, one, square)
            }
            Unary::Asin | Unary::Acos => {
                let square = self.binary(Power, a, two);
                let rest = self.binary(Subtract, one, square);
                let root = self.unary(Unary::Sqrt, rest);
                self.ratio(if operation == Unary::Asin { 1.0 } else { -1.0 }, root)
            }
            Unary::Atan => {
                let square = self.binary(Power, a, two);
                let sum = self.binary(Add, one, square);
                self.ratio(1.0, sum)
            }
            Unary::Sinh => self.unary(Unary::Cosh, a),
            Unary::Cosh => self.unary(Unary::Sinh, a),
            Unary::Exp => result,
            Unary::Log => self.ratio(1.0, a),
            Unary::Log10 => self.ratio(1.0 / LN_10, a),
            Unary::Sqrt => self.ratio(0.5, result),
            Unary::Abs => {
                let (above, below) = (self.binary(Less, zero, a), self.binary(Less, a, zero));
                self.binary(Subtract, above, below)
            }
            Unary::Erf => {
                let square = self.binary(Power, a, two);
                let exponent = self.unary(Unary::Negate, square);
                let (scale, bell) =
                    (self.constant(FRAC_2_SQRT_PI), self.unary(Unary::Exp, exponent));
                self.binary(Multiply, scale, bell)
            }
        }
    }

    /// The derivative of `result = operation(a, b)`, given those of `a` and `b`.
    fn binary_slope(
        &mut self,
        operation: Binary,
        [a, b]: [Id; 2],
        [da, db]: [Id; 2],
        result: Id,
    ) -> Id {
        match operation {
            Add | Subtract => self.binary(operation, da, db),
            Multiply => self.products(Add, [da, b], [a, db]),
            Divide => {
                let share = self.binary(Multiply, result, db);
                let numerator = self.binary(Subtract, da, share);
                self.binary(Divide, numerator, b)
            }
            Power => {
                // A constant exponent folds the logarithm away, so negative bases stay valid.
                let one = self.constant(1.0);
                let lower = self.binary(Subtract, b, one);
                let power = self.binary(Power, a, lower);
                let by_base = self.binary(Multiply, b, power);
                let logarithm = self.unary(Unary::Log, a);
                let by_exponent = self.binary(Multiply, result, logarithm);
                self.products(Add, [by_base, da], [by_exponent, db])
            }
            Binary::Atan2 => {
                let numerator = self.products(Subtract, [b, da], [a, db]);
                let denominator = self.products(Add, [a, a], [b, b]);
                self.binary(Divide, numerator, denominator)
            }
            Binary::Min => {
                let first = self.binary(Less, a, b);
                self.choose(first, da, db)
            }
            Binary::Max => {
                let first = self.binary(Less, b, a);
                self.choose(first, da, db)
            }
            Less
            | Binary::LessOrEqual
            | Binary::Equal
            | Binary::NotEqual
            | Binary::And
            | Binary::Or => self.constant(0.0),
        }
    }

    fn ratio(&mut self, numerator: f64, denominator: Id) -> Id {
        let numerator = self.constant(numerator);
        self.binary(Divide, numerator, denominator)
    }

    /// The sum or difference of two products.
    fn products(&mut self, operation: Binary, left: [Id; 2], right: [Id; 2]) -> Id {
        let [left, right] = [left, right].map(|[a, b]| self.binary(Multiply, a, b));
        self.binary(operation, left, right)
    }
}
