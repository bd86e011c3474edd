//! Tables of `video start end label`, whose frames count from 0.

use ltlc::Labels;
use ltlc::internals::code;
use ltlc_runtime::abi::MAX_SIZE;
use rustc_hash::FxHashMap;

use super::cell::is_number;
use super::sheet::{Row, Sheet};
use super::vocabulary::Vocabulary;

const NAMES: [&str; 4] = ["video", "start", "end", "label"];

/// Whether the frame `end` is part of its segment.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Ends {
    Exclusive,
    Inclusive,
}

/// Where a table's parts are.
pub struct Columns {
    /// The number of rows above the first segment.
    above: usize,
    /// In the order of `NAMES`.
    places: [usize; 4],
}

impl Columns {
    /// By the header or, for four columns that have none, by what they hold.
    pub fn find(sheet: &Sheet, vocabulary: &Vocabulary) -> Option<Columns> {
        let headed = |(index, row): (usize, &Row)| {
            let place = |name| row.cells.iter().position(|cell| cell.eq_ignore_ascii_case(name));
            let [video, start, end, label] = NAMES.map(place);
            // R gives its column of row names no header.
            let first = sheet.rows.get(index + 1);
            let unnamed = usize::from(first.is_some_and(|first| {
                first.cells.len() == row.cells.len() + 1 && &first.cells[0] == "1"
            }));
            let places = [video?, start?, end?, label?].map(|place| place + unnamed);
            Some(Columns { above: index + 1, places })
        };
        let is_segment = |row: &Row| match row.cells.iter().collect::<Vec<_>>()[..] {
            [video, start, end, label] if is_number(start) && is_number(end) => {
                // Four columns that end in a class number could be logits, and need their header.
                !is_number(label) || (!is_number(video) && vocabulary.has(label))
            }
            _ => false,
        };
        let is_title = |row: &&Row| {
            !is_segment(row) && !row.cells.get(3).is_some_and(|label| vocabulary.has(label))
        };
        sheet.rows.iter().enumerate().find_map(headed).or_else(|| {
            let above = sheet.rows.iter().take_while(is_title).count();
            is_segment(sheet.rows.last()?).then_some(Columns { above, places: [0, 1, 2, 3] })
        })
    }
}

/// The error for a header that has all the columns but one.
pub fn missing_column(sheet: &Sheet, vocabulary: &Vocabulary) -> Option<String> {
    sheet.rows.iter().find_map(|row| {
        let is_header = |name: &str| row.cells.iter().any(|cell| cell.eq_ignore_ascii_case(name));
        let missing = NAMES.into_iter().filter(|name| !is_header(name) || vocabulary.has(name));
        let [name] = Vec::from_iter(missing)[..] else { return None };
        Some(format!("line {} has no column `{name}`, which a table of segments needs", row.line))
    })
}

struct Segment {
    start: usize,
    end: usize,
    label: usize,
    line: usize,
}

/// Each video's labels. Its rows may come in any order, leave gaps and overlap.
pub fn read(
    sheet: &Sheet,
    columns: &Columns,
    vocabulary: &Vocabulary,
    ends: Option<Ends>,
) -> Result<Vec<(String, Labels)>, String> {
    let mut videos: Vec<(&str, Vec<Segment>)> = Vec::new();
    let mut places = FxHashMap::default();
    for row in &sheet.rows[columns.above..] {
        let (video, segment) = segment(sheet, row, columns, vocabulary)?;
        let place = *places.entry(video).or_insert_with(|| {
            videos.push((video, Vec::new()));
            videos.len() - 1
        });
        videos[place].1.push(segment);
    }
    if videos.is_empty() {
        return Err("it has a header, but no segments".to_owned());
    }
    for (_, segments) in &mut videos {
        segments.sort_by_key(|segment| (segment.start, segment.end));
    }
    check_spellings(&videos)?;
    if ends.is_none() {
        check_ends(&videos)?;
    }
    let extra = usize::from(ends == Some(Ends::Inclusive));
    let labels = |(name, segments): (&str, Vec<Segment>)| {
        let segments = segments.iter().map(|one| (one.label, one.start..one.end + extra));
        match Labels::from_segments(segments) {
            labels if labels.frames() == 0 => Err(format!("{} has no frames", code(name))),
            labels => Ok((name.to_owned(), labels)),
        }
    };
    videos.into_iter().map(labels).collect()
}

/// Refuses a video that starts late, just where the line above ends another: one name is misspelt,
/// or the frames do not count from 0.
fn check_spellings(videos: &[(&str, Vec<Segment>)]) -> Result<(), String> {
    let mut rows = Vec::new();
    for (name, segments) in videos {
        rows.extend(segments.iter().map(|segment| (segment, name, segments[0].start)));
    }
    rows.sort_by_key(|(segment, ..)| segment.line);
    for [(above, other, _), (segment, name, start)] in rows.array_windows() {
        if other != name && *start > 0 && [above.end, segment.start] == [*start; 2] {
            return Err(format!(
                "line {}: {} starts where {} ends\n  = hint: spell one video's name alike, or count \
                 each video's frames from 0; if they do, put the rows in another order",
                segment.line,
                code(name),
                code(other),
            ));
        }
    }
    Ok(())
}

/// Refuses a table whose segments are all one frame apart, as they are if each includes its `end`.
fn check_ends(videos: &[(&str, Vec<Segment>)]) -> Result<(), String> {
    let neighbours = || videos.iter().flat_map(|(_, segments)| segments.windows(2));
    if neighbours().count() < 2 || neighbours().any(|pair| pair[1].start != pair[0].end + 1) {
        return Ok(());
    }
    Err("each segment starts one frame after an `end`\n  = hint: pass `--ends inclusive` if a \
         segment includes its `end`, or `--ends exclusive` if no atom holds there"
        .to_owned())
}

fn segment<'a>(
    sheet: &Sheet,
    row: &'a Row,
    columns: &Columns,
    vocabulary: &Vocabulary,
) -> Result<(&'a str, Segment), String> {
    let line = row.line;
    let cell = |part: usize| {
        let cell = row.cells.get(columns.places[part]).filter(|cell| !cell.is_empty());
        cell.ok_or_else(|| format!("line {line} has no `{}`", NAMES[part]))
    };
    let frame = |part: usize| {
        let text = cell(part)?;
        frame_number(text).ok_or_else(|| {
            let name = NAMES[part];
            let text = code(text);
            format!("line {line}: the {name} {text} is not a frame number from 0 to {MAX_SIZE}")
        })
    };
    let start = frame(1)?;
    let end = frame(2)?;
    if end < start {
        return Err(format!("line {line}: the segment ends at {end}, before its start, {start}"));
    }
    if sheet.separator == b' ' && row.cells.len() > sheet.rows[columns.above].cells.len() {
        return Err(format!("line {line} has too many columns; put a name with spaces in quotes"));
    }
    let last = sheet.rows[sheet.rows.len() - 1].cell(columns.places[3]);
    let label = vocabulary.index(cell(3)?, line, vocabulary.is_numbered(last))?;
    Ok((cell(0)?, Segment { start, end, label, line }))
}

/// pandas writes `12.0` and R `1e+05`. `1.200` may mean 1200, so it passes for no number.
fn frame_number(text: &str) -> Option<usize> {
    let digits = text.strip_suffix(".0").unwrap_or(text);
    let number: f64 = digits.parse().ok()?;
    let is_plain = !digits.contains('.') || digits.contains(['e', 'E']);
    let is_frame = number.fract() == 0.0 && (0.0..=MAX_SIZE as f64).contains(&number);
    (is_plain && is_frame).then_some(number as usize)
}
