//! Prints a graph as text that parses back to it.

use std::fmt::{self, Formatter};

use super::graph::{Id, Node};
use super::operation::{Function, OPERATORS, Precedence, Unary};

enum Piece {
    Text(&'static str),
    /// A node, in brackets if it binds more loosely than this.
    Term(Id, Precedence),
}

/// Writes the last of `nodes`.
pub(super) fn write(nodes: &[Node], out: &mut Formatter) -> fmt::Result {
    let mut pending = vec![Piece::Term(nodes.len() - 1, Precedence::Or)];
    while let Some(piece) = pending.pop() {
        match piece {
            Piece::Text(text) => out.write_str(text)?,
            Piece::Term(id, loosest) => {
                let (precedence, pieces) = spell(nodes[id]);
                if precedence < loosest {
                    out.write_str("(")?;
                    pending.push(Piece::Text(")"));
                }
                if let Some(value) = nodes[id].as_constant() {
                    write_number(value, out)?;
                }
                pending.extend(pieces.into_iter().rev());
            }
        }
    }
    Ok(())
}

fn write_number(value: f64, out: &mut Formatter) -> fmt::Result {
    match value.abs() {
        size if size.is_nan() => out.write_str("(0/0)"),
        f64::INFINITY => write!(out, "({}/0)", value.signum()),
        0.0 | 1e-4..1e7 => write!(out, "{value}"),
        _ => write!(out, "{value:e}"),
    }
}

/// How tightly `node` binds, and what it consists of, apart from a number's digits.
fn spell(node: Node) -> (Precedence, Vec<Piece>) {
    use Piece::{Term, Text};
    let call = |function: Function| {
        let arguments = node.operands().flat_map(|id| [Text(", "), Term(id, Precedence::Or)]);
        let name = function.name().expect("what is not an operator is a function");
        let pieces = [Text(name), Text("(")].into_iter().chain(arguments.skip(1));
        (Precedence::Atom, pieces.chain([Text(")")]).collect())
    };
    let prefix = |text, a, precedence| (precedence, vec![Text(text), Term(a, precedence)]);
    match node {
        Node::Constant(bits) if f64::from_bits(bits) < 0.0 => (Precedence::Sign, vec![]),
        Node::Constant(_) => (Precedence::Atom, vec![]),
        Node::Coordinate(axis) => (Precedence::Atom, vec![Text(["x", "y", "z"][axis])]),
        Node::Time => (Precedence::Atom, vec![Text("t")]),
        Node::Unary(Unary::Negate, a) => prefix("-", a, Precedence::Sign),
        Node::Unary(Unary::Not, a) => prefix("not ", a, Precedence::Not),
        Node::Unary(operation, _) => call(Function::Unary(operation)),
        Node::If(..) => call(Function::If),
        Node::Binary(operation, a, b) => {
            match OPERATORS.iter().find(|entry| entry.1 == operation) {
                None => call(Function::Binary(operation)),
                Some(&(symbol, _, precedence)) => {
                    let left = match precedence {
                        Precedence::Power => Precedence::Atom,
                        Precedence::Comparison => Precedence::Sum,
                        groups_to_the_left => groups_to_the_left,
                    };
                    let gap = if precedence < Precedence::Product { " " } else { "" };
                    let right = Term(b, precedence.of_right_operand());
                    (precedence, vec![Term(a, left), Text(gap), Text(symbol), Text(gap), right])
                }
            }
        }
    }
}
