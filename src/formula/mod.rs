//! Formulas in `x`, `y`, `z` and `t`: parsed, evaluated in batches, differentiated and printed.

mod derivative;
mod elementary;
mod graph;
mod lexer;
mod operation;
mod parameters;
mod parser;
mod print;
mod program;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

use graph::{Graph, Id, Node};
pub use parameters::Parameters;
pub use parser::{MAX_LENGTH, MAX_NESTING};
use program::Program;

/// A real function of position and time. Clones share their storage.
///
/// Two formulas are equal when they do the same arithmetic, however they were spelt.
///
/// ```
/// use fem_solve::formula::{Formula, Parameters};
///
/// let formula = Formula::parse("-x^2 + if(y > 0, 1/2, t)", &Parameters::default())?;
/// let mut values = [0.0; 2];
/// formula.evaluate(&[[3.0, 1.0, 0.0], [1.0, -1.0, 0.0]], 5.0, &mut values);
/// assert_eq!(values, [-8.5, 4.0]);
/// assert_eq!(formula.derivative(0).to_string(), "-(2*x)");
/// # Ok::<(), fem_solve::formula::ParseError>(())
/// ```
#[derive(Clone)]
pub struct Formula {
    /// Each node follows its operands, and the last is the result.
    nodes: Arc<[Node]>,
    program: Arc<Program>,
}

/// Why a text is not a formula.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("column {column}: {cause}")]
pub struct ParseError {
    /// The character at which the fault begins, counted from 1.
    pub column: usize,
    /// What is wrong, and where known, what to write instead.
    pub cause: String,
}

impl Formula {
    /// Parses `text`, substitutes `parameters` and folds constants.
    pub fn parse(text: &str, parameters: &Parameters) -> Result<Self, ParseError> {
        let (graph, root) = parser::parse(text, parameters)?;
        Ok(Self::new(&graph, root))
    }

    /// The formula that is `value` everywhere and always.
    pub fn constant(value: f64) -> Self {
        let mut graph = Graph::default();
        let root = graph.constant(value);
        Self::new(&graph, root)
    }

    fn new(graph: &Graph, root: Id) -> Self {
        let (nodes, roots) = graph.extract(&[root]);
        Self { program: Arc::new(Program::compile(&nodes, &roots)), nodes: nodes.into() }
    }

    /// The value, if it depends on neither position nor time.
    pub fn as_constant(&self) -> Option<f64> {
        self.nodes.last()?.as_constant()
    }

    /// Whether the formula uses `t`.
    pub fn depends_on_time(&self) -> bool {
        self.nodes.contains(&Node::Time)
    }

    /// Whether the formula uses `x`, `y` or `z`.
    pub fn depends_on_position(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node, Node::Coordinate(_)))
    }

    /// The partial derivative along `axis` (0, 1 or 2). Jumps and kinks count for nothing.
    pub fn derivative(&self, axis: usize) -> Self {
        let mut graph = Graph::default();
        let root = graph.include(&self.nodes);
        let derivative = graph.derivative(root, axis);
        Self::new(&graph, derivative)
    }

    /// Prepares to evaluate the formula and its three derivatives together.
    pub fn with_gradient(&self) -> WithGradient {
        let mut graph = Graph::default();
        let root = graph.include(&self.nodes);
        let [x, y, z] = [0, 1, 2].map(|axis| graph.derivative(root, axis));
        let (nodes, roots) = graph.extract(&[x, y, z, root]);
        WithGradient(Arc::new(Program::compile(&nodes, &roots)))
    }

    /// Writes the value at each of `points` to `values`, which must be as long.
    pub fn evaluate(&self, points: &[[f64; 3]], time: f64, values: &mut [f64]) {
        assert_eq!(points.len(), values.len(), "one value for each point");
        match self.as_constant() {
            Some(value) => values.fill(value),
            None => self.program.run(points, time, |_, start, results| {
                values[start..start + results.len()].copy_from_slice(results);
            }),
        }
    }
}

impl PartialEq for Formula {
    fn eq(&self, other: &Self) -> bool {
        let mut graph = Graph::default();
        graph.include(&self.nodes) == graph.include(&other.nodes)
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        print::write(&self.nodes, formatter)
    }
}

impl fmt::Debug for Formula {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Formula({self})")
    }
}

/// A formula and its gradient, which share their costly terms. See [`Formula::with_gradient`].
#[derive(Clone, Debug)]
pub struct WithGradient(Arc<Program>);

impl WithGradient {
    /// Writes the value and the gradient at each of `points`. The three slices must be as long.
    pub fn evaluate(
        &self,
        points: &[[f64; 3]],
        time: f64,
        values: &mut [f64],
        gradients: &mut [[f64; 3]],
    ) {
        assert_eq!([values.len(), gradients.len()], [points.len(); 2], "one of each for a point");
        self.0.run(points, time, |output, start, results| match output {
            3 => values[start..start + results.len()].copy_from_slice(results),
            axis => gradients[start..].iter_mut().zip(results).for_each(|(g, &r)| g[axis] = r),
        });
    }
}
