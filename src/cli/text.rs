//! Numbers and tables, for people.

use indicatif::HumanCount;

/// A count, with commas between thousands.
pub fn count(count: usize) -> String {
    HumanCount(count as u64).to_string()
}

/// A count and its noun, which takes an `s` unless there is one.
pub fn counted(amount: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(amount), if amount == 1 { "" } else { "s" })
}

/// A number to six significant digits.
pub fn number(value: f64) -> String {
    significant(value, 6)
}

/// As [`number`], but with two digits for one that is mere noise beside the `others`.
pub fn number_among(value: f64, others: impl IntoIterator<Item = f64>) -> String {
    let largest = others.into_iter().map(f64::abs).fold(0.0, f64::max);
    if value.abs() < 1e-7 * largest { significant(value, 2) } else { number(value) }
}

/// A number to so many significant digits.
pub fn significant(value: f64, digits: usize) -> String {
    let rounded = format!("{value:.0$e}", digits - 1).parse().unwrap_or(value) + 0.0;
    match f64::abs(rounded) {
        0.0 | 1e-4..1e6 => format!("{rounded}"),
        _ => format!("{rounded:e}"),
    }
}

/// The coordinates of a point, with enough digits for survey coordinates.
pub fn point(coordinates: &[f64]) -> String {
    format!("({})", Vec::from_iter(coordinates.iter().map(|&c| significant(c, 9))).join(", "))
}

/// Pairs of a name and its value, as a paragraph.
pub fn facts(pairs: impl IntoIterator<Item = (impl ToString, String)>, max_rows: usize) -> String {
    let rows = pairs.into_iter().map(|(name, value)| vec![name.to_string(), value]);
    paragraph(rows.collect(), 2, max_rows)
}

/// A table of names and figures, as a paragraph. Empty columns are left out, and without rows it is empty.
pub fn table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    max_rows: usize,
) -> String {
    let rows = Vec::from_iter([heading.map(String::from)].into_iter().chain(rows));
    let is_used = |column: &usize| rows[1..].iter().any(|row| !row[*column].is_empty());
    let columns = Vec::from_iter((0..N).filter(is_used));
    let pick = |row: &[String; N]| columns.iter().map(|&column| row[column].clone()).collect();
    let rows: Vec<Vec<String>> = rows.iter().map(pick).collect();
    if rows.len() == 1 { String::new() } else { paragraph(rows, 1, max_rows.saturating_add(1)) }
}

/// Indented columns and a blank line. The first `left` columns are flush left, the others right.
fn paragraph(mut rows: Vec<Vec<String>>, left: usize, max_rows: usize) -> String {
    let hidden = rows.len().saturating_sub(max_rows);
    rows.truncate(max_rows);
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).filter_map(width).collect();
    let mut text = String::new();
    for row in &rows {
        for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
            let cell = cell.replace(char::is_control, " ");
            let gap = " ".repeat(width - cell.chars().count());
            text +=
                &if column < left { format!("  {cell}{gap} ") } else { format!("  {gap}{cell} ") };
        }
        text.truncate(text.trim_end().len());
        text.push('\n');
    }
    if hidden > 0 {
        text += &format!("  and {hidden} more, which --verbose shows\n");
    }
    text + "\n"
}

/// The word for the size of something of `dimension`.
pub fn measure(dimension: usize) -> &'static str {
    ["points", "length", "area", "volume"][dimension]
}

/// The name of a report's `device` and `ranks` in a sentence.
pub fn device(name: &str, ranks: usize) -> String {
    let kind = if name == "cuda" { "GPU" } else { "CPU" };
    if ranks == 1 { kind.into() } else { format!("{kind}s of {ranks} ranks") }
}
