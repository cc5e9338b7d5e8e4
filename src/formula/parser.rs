//! A Pratt parser from tokens to a graph.

use std::f64::consts::PI;

use super::graph::{Graph, Id, Node};
use super::lexer::{self, Kind, Token};
use super::operation::{FUNCTIONS, Function, OPERATORS, Precedence, Unary};
use super::{Parameters, ParseError};
use crate::spelling::nearest;

/// The most characters that a formula may have, and the most terms with its parameters put in.
pub const MAX_LENGTH: usize = 20_000;

/// How deeply brackets, calls and operators may nest.
pub const MAX_NESTING: usize = 200;

const VARIABLES: [(&str, Node); 5] = [
    ("x", Node::Coordinate(0)),
    ("y", Node::Coordinate(1)),
    ("z", Node::Coordinate(2)),
    ("t", Node::Time),
    ("pi", Node::Constant(PI.to_bits())),
];

/// Whether the language itself gives `name` a meaning.
pub(super) fn is_reserved(name: &str) -> bool {
    built_in_names().chain(["and", "or", "not"]).any(|reserved| reserved == name)
}

fn built_in_names<'a>() -> impl Iterator<Item = &'a str> {
    VARIABLES.iter().map(|entry| entry.0).chain(FUNCTIONS.iter().map(|entry| entry.0))
}

pub(super) fn parse(text: &str, parameters: &Parameters) -> Result<(Graph, Id), ParseError> {
    if text.chars().nth(MAX_LENGTH).is_some() {
        let cause = format!("a formula may have at most {MAX_LENGTH} characters");
        return Err(ParseError { column: MAX_LENGTH + 1, cause });
    }
    let tokens = lexer::tokens(text)?;
    let mut parser = Parser { tokens: &tokens, parameters, graph: Graph::default(), depth: 0 };
    let root = parser.expression(Precedence::Or)?;
    match parser.advance() {
        token if token.kind == Kind::End => Ok((parser.graph, root)),
        token => Err(stray(token)),
    }
}

struct Parser<'a> {
    /// What is left to read. The end token is never dropped.
    tokens: &'a [Token<'a>],
    parameters: &'a Parameters,
    graph: Graph,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn advance(&mut self) -> Token<'a> {
        let token = self.tokens[0];
        if token.kind != Kind::End {
            self.tokens = &self.tokens[1..];
        }
        token
    }

    fn accept(&mut self, symbol: &str) -> Option<Token<'a>> {
        (self.tokens[0].text == symbol).then(|| self.advance())
    }

    /// Reads operands joined by operators that bind at least as tightly as `loosest`.
    fn expression(&mut self, loosest: Precedence) -> Result<Id, ParseError> {
        if self.depth > MAX_NESTING {
            return Err(self.tokens[0].error(format!("nested more than {MAX_NESTING} deep")));
        }
        self.depth += 1;
        let mut left = self.operand(loosest)?;
        let mut compared = false;
        while let Some(&(symbol, operation, precedence)) =
            OPERATORS.iter().find(|entry| entry.0 == self.tokens[0].text && entry.2 >= loosest)
        {
            let token = self.advance();
            if precedence == Precedence::Comparison && std::mem::replace(&mut compared, true) {
                return Err(token.error("comparisons do not chain; write `a < b and b < c`"));
            }
            let right = self.expression(precedence.of_right_operand())?;
            let (a, b) = if symbol.starts_with('>') { (right, left) } else { (left, right) };
            left = self.graph.binary(operation, a, b);
        }
        self.depth -= 1;
        Ok(left)
    }

    fn operand(&mut self, loosest: Precedence) -> Result<Id, ParseError> {
        let token = self.advance();
        match (token.kind, token.text) {
            (Kind::Number(value), _) => Ok(self.graph.constant(value)),
            (_, "+") => self.expression(Precedence::Sign),
            (_, "-") => self.prefixed(Unary::Negate, Precedence::Sign),
            (_, "not") if loosest <= Precedence::Not => self.prefixed(Unary::Not, Precedence::Not),
            (_, "not") => Err(token.error("put this `not` and its operand in brackets")),
            (_, "(") => {
                let inner = self.expression(Precedence::Or)?;
                self.close(token).map(|()| inner)
            }
            (Kind::End, _) => Err(token.error("the formula ends where a value is expected")),
            (Kind::Symbol, text) | (_, text @ ("and" | "or")) => {
                Err(token.error(format!("expected a value, found `{text}`")))
            }
            (Kind::Name, _) => self.name(token),
        }
    }

    fn prefixed(&mut self, operation: Unary, precedence: Precedence) -> Result<Id, ParseError> {
        let operand = self.expression(precedence)?;
        Ok(self.graph.unary(operation, operand))
    }

    fn close(&mut self, opening: Token) -> Result<(), ParseError> {
        match self.advance() {
            token if token.text == ")" => Ok(()),
            token if token.kind == Kind::End => Err(opening.error("this `(` is never closed")),
            token => Err(stray(token)),
        }
    }

    fn name(&mut self, token: Token) -> Result<Id, ParseError> {
        if let Some(&(_, node)) = VARIABLES.iter().find(|entry| entry.0 == token.text) {
            Ok(self.graph.insert(node))
        } else if let Some(function) = Function::named(token.text) {
            self.call(function, token)
        } else if let Some(formula) = self.parameters.get(token.text) {
            let id = self.graph.include(&formula.nodes);
            if self.graph.nodes.len() > MAX_LENGTH {
                return Err(token.error(format!("the formula grows past {MAX_LENGTH} terms")));
            }
            Ok(id)
        } else {
            Err(token.error(format!("unknown name `{}`; {}", token.text, self.advice(token.text))))
        }
    }

    fn advice(&self, name: &str) -> String {
        let meant = match name {
            "ln" => Some("log"),
            "e" => Some("exp(1)"),
            "π" => Some("pi"),
            "pow" => Some("a^b"),
            _ => nearest(name, self.parameters.names().chain(built_in_names())),
        };
        match meant {
            Some(meant) => format!("did you mean `{meant}`?"),
            None if self.tokens[0].text == "(" => {
                format!("the functions are {}", FUNCTIONS.map(|entry| entry.0).join(", "))
            }
            None => {
                let names = VARIABLES.iter().map(|entry| entry.0).chain(self.parameters.names());
                format!("the known values are {}", names.take(20).collect::<Vec<_>>().join(", "))
            }
        }
    }

    fn call(&mut self, function: Function, name: Token) -> Result<Id, ParseError> {
        let Some(opening) = self.accept("(") else {
            return Err(name.error(format!("`{0}` is a function; write `{0}(...)`", name.text)));
        };
        let mut arguments = vec![self.expression(Precedence::Or)?];
        while self.accept(",").is_some() {
            arguments.push(self.expression(Precedence::Or)?);
        }
        self.close(opening)?;
        match (function, &arguments[..]) {
            (Function::Unary(operation), &[a]) => Ok(self.graph.unary(operation, a)),
            (Function::Binary(operation), &[a, b]) => Ok(self.graph.binary(operation, a, b)),
            (Function::If, &[condition, a, b]) => Ok(self.graph.choose(condition, a, b)),
            _ => {
                let (wanted, given) = (function.arity(), arguments.len());
                let plural = if wanted == 1 { "" } else { "s" };
                let hint = if given > wanted { " (decimals take a point, as in 0.5)" } else { "" };
                let name_text = name.text;
                Err(name.error(format!(
                    "`{name_text}` takes {wanted} argument{plural}, not {given}{hint}"
                )))
            }
        }
    }
}

/// The error for a token that follows a complete expression.
fn stray(token: Token) -> ParseError {
    match token.text {
        "," => token.error("unexpected comma; decimals take a point, as in 0.5"),
        ")" => token.error("this `)` closes nothing"),
        text => token.error(format!(
            "expected an operator before `{text}`; products need `*`, and values take no units"
        )),
    }
}
