//! What one cell of a table holds.

pub const SEPARATORS: [char; 5] = [';', '\t', ',', '|', ' '];
/// What R, pandas and spreadsheets write in a cell of data that is no number.
const PLACEHOLDERS: [&str; 7] = ["na", "n/a", "#n/a", "<na>", "null", "true", "false"];
const MONTHS: &str = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec";

/// A number, with a point or a comma as its decimal mark.
pub fn number(cell: &str) -> Option<f64> {
    let respelled = || cell.replace('\u{2212}', "-").replace('∞', "inf").replace(',', ".");
    cell.parse().ok().or_else(|| respelled().parse().ok())
}

pub fn is_number(cell: &str) -> bool {
    number(cell).is_some()
}

/// Whether it is written as an integer is, with no decimal mark.
pub fn is_integer(cell: &str) -> bool {
    cell.parse::<i64>().is_ok()
}

/// Whether it is a name or a date: not a number, a missing value, or a number with something
/// around it, such as `12%` or `tensor(0.5)`.
pub fn is_word(cell: &str) -> bool {
    !is_number(cell) && !is_missing(cell) && !is_decorated_number(cell)
}

pub fn is_missing(cell: &str) -> bool {
    !cell.contains(|c: char| c.is_alphanumeric() || c == '∞')
        || cell == "None"
        || cell.starts_with('#') && cell.ends_with(['!', '?'])
        || PLACEHOLDERS.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// Or several, that another separator than the table's has joined.
fn is_decorated_number(cell: &str) -> bool {
    let digits = cell.trim_matches(|c: char| !c.is_numeric());
    let is_plain = digits.chars().all(|c| c.is_numeric() || c.is_whitespace() || ".,'".contains(c));
    let is_date = matches!(Vec::from_iter(digits.split('.'))[..], [_, month, _] if month.len() < 3)
        || MONTHS.split(' ').any(|month| cell.contains(month));
    // `row 12` and `frame_12.png` are names.
    let has_point = cell.rsplit_once('.').is_some_and(|(before, after)| {
        before.ends_with(char::is_numeric) && !after.starts_with(char::is_alphabetic)
    });
    let is_name = cell.starts_with(char::is_alphabetic) && !has_point;
    let is_joined = cell.split(SEPARATORS).all(is_number);
    is_joined || !digits.is_empty() && is_plain && !is_date && !is_name
}
