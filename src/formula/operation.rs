//! The operations of the language: their names and their arithmetic.

/// Defines operations from `Name => value` rows, for one number and for a batch.
///
/// The batch form chooses the operation outside its loop, so that the loop vectorises.
macro_rules! operations {
    ($(#[$doc:meta])* $kind:ident($operands:pat, $count:literal) { $($name:ident => $value:expr,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(super) enum $kind {
            $($name,)+
        }

        impl $kind {
            pub(super) fn apply(self, $operands: [f64; $count]) -> f64 {
                match self {
                    $(Self::$name => $value,)+
                }
            }

            #[inline(always)]
            pub(super) fn apply_to_all(self, operands: [&[f64]; $count], results: &mut [f64]) {
                match self {
                    $(Self::$name => map(operands, results, |$operands| $value),)+
                }
            }
        }
    };
}

#[inline(always)]
pub(super) fn map<const N: usize>(
    operands: [&[f64]; N],
    results: &mut [f64],
    f: impl Fn([f64; N]) -> f64,
) {
    let operands = operands.map(|operand| &operand[..results.len()]);
    for i in 0..results.len() {
        results[i] = f(std::array::from_fn(|k| operands[k][i]));
    }
}

operations! {
    /// An operation on one number.
    Unary([a], 1) {
        Negate => -a,
        Not => f64::from(a == 0.0),
        Sin => a.sin(),
        Cos => a.cos(),
        Tan => a.tan(),
        Asin => a.asin(),
        Acos => a.acos(),
        Atan => a.atan(),
        Sinh => a.sinh(),
        Cosh => a.cosh(),
        Tanh => a.tanh(),
        Exp => a.exp(),
        Log => a.ln(),
        Log10 => a.log10(),
        Sqrt => a.sqrt(),
        Abs => a.abs(),
        Erf => libm::erf(a),
    }
}

operations! {
    /// An operation on two numbers. `Min` and `Max` pass on a NaN, so that it gets reported.
    Binary([a, b], 2) {
        Add => a + b,
        Subtract => a - b,
        Multiply => a * b,
        Divide => a / b,
        Power => a.powf(b),
        Less => f64::from(a < b),
        LessOrEqual => f64::from(a <= b),
        Equal => f64::from(a == b),
        NotEqual => f64::from(a != b),
        And => f64::from((a != 0.0) & (b != 0.0)),
        Or => f64::from((a != 0.0) | (b != 0.0)),
        Atan2 => a.atan2(b),
        Min => if a < b || a.is_nan() { a } else { b },
        Max => if a > b || a.is_nan() { a } else { b },
    }
}

/// Something that is called by name, with its arguments in brackets.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Function {
    Unary(Unary),
    Binary(Binary),
    If,
}

pub(super) const FUNCTIONS: [(&str, Function); 19] = [
    ("sin", Function::Unary(Unary::Sin)),
    ("cos", Function::Unary(Unary::Cos)),
    ("tan", Function::Unary(Unary::Tan)),
    ("asin", Function::Unary(Unary::Asin)),
    ("acos", Function::Unary(Unary::Acos)),
    ("atan", Function::Unary(Unary::Atan)),
    ("atan2", Function::Binary(Binary::Atan2)),
    ("sinh", Function::Unary(Unary::Sinh)),
    ("cosh", Function::Unary(Unary::Cosh)),
    ("tanh", Function::Unary(Unary::Tanh)),
    ("exp", Function::Unary(Unary::Exp)),
    ("log", Function::Unary(Unary::Log)),
    ("log10", Function::Unary(Unary::Log10)),
    ("sqrt", Function::Unary(Unary::Sqrt)),
    ("abs", Function::Unary(Unary::Abs)),
    ("min", Function::Binary(Binary::Min)),
    ("max", Function::Binary(Binary::Max)),
    ("erf", Function::Unary(Unary::Erf)),
    ("if", Function::If),
];

impl Function {
    pub(super) fn named(name: &str) -> Option<Self> {
        FUNCTIONS.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    /// The name, unless the operation is written as an operator.
    pub(super) fn name(self) -> Option<&'static str> {
        FUNCTIONS.iter().find(|entry| entry.1 == self).map(|entry| entry.0)
    }

    pub(super) fn arity(self) -> usize {
        match self {
            Self::Unary(_) => 1,
            Self::Binary(_) => 2,
            Self::If => 3,
        }
    }
}

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Sign,
    Power,
    Atom,
}

impl Precedence {
    /// The loosest operators that the right operand may hold without brackets.
    pub(super) fn of_right_operand(self) -> Self {
        match self {
            Self::Or => Self::And,
            Self::And | Self::Not => Self::Not,
            Self::Comparison => Self::Sum,
            Self::Sum => Self::Product,
            Self::Product | Self::Sign | Self::Power => Self::Sign,
            Self::Atom => Self::Atom,
        }
    }
}

/// The infix operators. `>` and `>=` are `<` and `<=` with their operands exchanged.
pub(super) const OPERATORS: [(&str, Binary, Precedence); 14] = [
    ("or", Binary::Or, Precedence::Or),
    ("and", Binary::And, Precedence::And),
    ("<", Binary::Less, Precedence::Comparison),
    ("<=", Binary::LessOrEqual, Precedence::Comparison),
    (">", Binary::Less, Precedence::Comparison),
    (">=", Binary::LessOrEqual, Precedence::Comparison),
    ("==", Binary::Equal, Precedence::Comparison),
    ("!=", Binary::NotEqual, Precedence::Comparison),
    ("+", Binary::Add, Precedence::Sum),
    ("-", Binary::Subtract, Precedence::Sum),
    ("*", Binary::Multiply, Precedence::Product),
    ("/", Binary::Divide, Precedence::Product),
    ("^", Binary::Power, Precedence::Power),
    ("**", Binary::Power, Precedence::Power),
];
