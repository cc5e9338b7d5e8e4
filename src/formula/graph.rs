//! Expressions as a flat graph in which equal terms are one node.
//!
//! A node follows its operands, so every pass is a loop: no formula can overflow the stack.

use std::collections::HashMap;

use super::operation::{Binary, Unary};

/// The place of a node in its graph.
pub(super) type Id = usize;

/// The largest whole exponent that is expanded into multiplications.
const MAX_EXPANDED_POWER: f64 = 16.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    /// The bits of a number, which unlike the number can be hashed.
    Constant(u64),
    Coordinate(usize),
    Time,
    Unary(Unary, Id),
    Binary(Binary, Id, Id),
    /// The second operand where the first is not zero, else the third.
    If(Id, Id, Id),
}

impl Node {
    pub(super) fn as_constant(&self) -> Option<f64> {
        match *self {
            Self::Constant(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub(super) fn operands(self) -> impl Iterator<Item = Id> {
        let (ids, count) = match self {
            Self::Unary(_, a) => ([a; 3], 1),
            Self::Binary(_, a, b) => ([a, b, b], 2),
            Self::If(a, b, c) => ([a, b, c], 3),
            _ => ([0; 3], 0),
        };
        ids.into_iter().take(count)
    }

    /// The same operation on other operands.
    pub(super) fn renumbered(self, new: impl Fn(Id) -> Id) -> Self {
        match self {
            Self::Unary(operation, a) => Self::Unary(operation, new(a)),
            Self::Binary(operation, a, b) => Self::Binary(operation, new(a), new(b)),
            Self::If(a, b, c) => Self::If(new(a), new(b), new(c)),
            leaf => leaf,
        }
    }
}

/// Builds expressions, folding constants and dropping neutral operands as it goes.
#[derive(Default)]
pub(super) struct Graph {
    pub(super) nodes: Vec<Node>,
    ids: HashMap<Node, Id>,
}

impl Graph {
    /// Adds `node` as it is, unless it is there already.
    pub(super) fn insert(&mut self, node: Node) -> Id {
        *self.ids.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        })
    }

    /// Copies in another graph's nodes, and returns the place of the last.
    pub(super) fn include(&mut self, nodes: &[Node]) -> Id {
        let mut ids = Vec::with_capacity(nodes.len());
        for node in nodes {
            ids.push(self.insert(node.renumbered(|id| ids[id])));
        }
        ids[nodes.len() - 1]
    }

    /// The nodes that `roots` need, and the places of the roots among them.
    pub(super) fn extract(&self, roots: &[Id]) -> (Vec<Node>, Vec<Id>) {
        let mut needed = vec![false; self.nodes.len()];
        roots.iter().for_each(|&root| needed[root] = true);
        for id in (0..self.nodes.len()).rev() {
            if needed[id] {
                self.nodes[id].operands().for_each(|operand| needed[operand] = true);
            }
        }
        let (mut nodes, mut ids) = (Vec::new(), vec![0; self.nodes.len()]);
        for id in (0..self.nodes.len()).filter(|&id| needed[id]) {
            ids[id] = nodes.len();
            nodes.push(self.nodes[id].renumbered(|operand| ids[operand]));
        }
        (nodes, roots.iter().map(|&root| ids[root]).collect())
    }

    pub(super) fn constant(&mut self, value: f64) -> Id {
        // Adding zero turns -0 into 0, so that there is one zero.
        self.insert(Node::Constant((value + 0.0).to_bits()))
    }

    pub(super) fn unary(&mut self, operation: Unary, a: Id) -> Id {
        match (self.nodes[a].as_constant(), self.nodes[a]) {
            (Some(value), _) => self.constant(operation.apply([value])),
            (_, Node::Unary(Unary::Negate, inner)) if operation == Unary::Negate => inner,
            _ => self.insert(Node::Unary(operation, a)),
        }
    }

    pub(super) fn binary(&mut self, operation: Binary, a: Id, b: Id) -> Id {
        use Binary::{Add, Divide, Multiply, Power, Subtract};
        match (operation, self.nodes[a].as_constant(), self.nodes[b].as_constant()) {
            (_, Some(left), Some(right)) => self.constant(operation.apply([left, right])),
            (Add, Some(0.0), _) | (Multiply, Some(1.0), _) | (Multiply, _, Some(0.0)) => b,
            (Add | Subtract, _, Some(0.0))
            | (Multiply | Divide | Power, _, Some(1.0))
            | (Multiply | Divide, Some(0.0), _) => a,
            (Subtract, Some(0.0), _) => self.unary(Unary::Negate, b),
            (Power, _, Some(0.0)) => self.constant(1.0),
            _ => self.insert(Node::Binary(operation, a, b)),
        }
    }

    pub(super) fn choose(&mut self, condition: Id, then: Id, otherwise: Id) -> Id {
        match self.nodes[condition].as_constant() {
            Some(0.0) => otherwise,
            Some(_) => then,
            None if then == otherwise => then,
            None => self.insert(Node::If(condition, then, otherwise)),
        }
    }

    /// Copies in `nodes` with small whole and half powers as products and square roots, which are
    /// far cheaper than `powf`. Returns the new place of each node.
    pub(super) fn include_expanded(&mut self, nodes: &[Node]) -> Vec<Id> {
        let mut ids = Vec::with_capacity(nodes.len());
        for node in nodes {
            let node = node.renumbered(|id| ids[id]);
            let expanded = match node {
                Node::Binary(Binary::Power, base, exponent) => self.nodes[exponent]
                    .as_constant()
                    .filter(|e| (2.0 * e).fract() == 0.0 && e.abs() <= MAX_EXPANDED_POWER)
                    .map(|exponent| self.expanded_power(base, exponent)),
                _ => None,
            };
            ids.push(expanded.unwrap_or_else(|| self.insert(node)));
        }
        ids
    }

    fn expanded_power(&mut self, base: Id, exponent: f64) -> Id {
        if exponent < 0.0 {
            let (one, power) = (self.constant(1.0), self.expanded_power(base, -exponent));
            self.binary(Binary::Divide, one, power)
        } else if exponent == 0.5 {
            self.unary(Unary::Sqrt, base)
        } else if exponent == 1.0 {
            base
        } else {
            let part = if exponent.fract() == 0.0 { (exponent / 2.0).floor() } else { 0.5 };
            let [a, b] = [part, exponent - part].map(|e| self.expanded_power(base, e));
            self.binary(Binary::Multiply, a, b)
        }
    }
}
