//! Cuts a formula into numbers, names and symbols.

use super::ParseError;

const SYMBOLS: [&str; 15] =
    ["**", "<=", ">=", "==", "!=", "+", "-", "*", "/", "^", "<", ">", "(", ")", ","];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Number(f64),
    Name,
    Symbol,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    pub(super) text: &'a str,
    column: usize,
}

impl Token<'_> {
    pub(super) fn error(&self, cause: impl ToString) -> ParseError {
        ParseError { column: self.column, cause: cause.to_string() }
    }
}

/// The tokens of `text`, of which the last is [`Kind::End`].
pub(super) fn tokens(text: &str) -> Result<Vec<Token<'_>>, ParseError> {
    let (mut tokens, mut rest, mut column) = (Vec::new(), text, 1);
    while let Some(first) = rest.chars().next() {
        let refuse = |cause| Err(ParseError { column, cause });
        let (kind, length) = if first.is_whitespace() {
            (None, first.len_utf8())
        } else if first.is_ascii_digit() || first == '.' {
            match fast_float2::parse_partial::<f64, _>(rest) {
                Ok((value, length)) if value.is_finite() => (Some(Kind::Number(value)), length),
                Ok((_, length)) => return refuse(format!("{} is too large", &rest[..length])),
                Err(_) => return refuse("expected digits beside `.`".into()),
            }
        } else if name_length(rest) > 0 {
            (Some(Kind::Name), name_length(rest))
        } else if let Some(symbol) = SYMBOLS.iter().find(|&symbol| rest.starts_with(symbol)) {
            (Some(Kind::Symbol), symbol.len())
        } else {
            return refuse(format!("unexpected character {first:?}{}", replacement(first)));
        };
        let (text, after) = rest.split_at(length);
        tokens.extend(kind.map(|kind| Token { kind, text, column }));
        (rest, column) = (after, column + text.chars().count());
    }
    tokens.push(Token { kind: Kind::End, text: "", column });
    Ok(tokens)
}

/// The length in bytes of the name that `text` starts with, or zero.
pub(super) fn name_length(text: &str) -> usize {
    let belongs = |at, c: char| c.is_alphabetic() || c == '_' || (at > 0 && c.is_ascii_digit());
    text.char_indices().find(|&(at, c)| !belongs(at, c)).map_or(text.len(), |(at, _)| at)
}

/// What to write for a character from another notation.
fn replacement(character: char) -> &'static str {
    match character {
        '=' => "; write `==` to compare",
        '&' => "; write `and`",
        '|' => "; write `or`, or `abs(...)`",
        '!' => "; write `not`",
        '?' => "; write `if(condition, a, b)`",
        '[' | ']' | '{' | '}' => "; use round brackets",
        '−' | '–' => "; write the plain minus `-`",
        '×' | '·' => "; write `*`",
        '²' | '³' => "; write powers with `^`",
        _ => "",
    }
}
