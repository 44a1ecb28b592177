//! Works out a file's delimiter and header from its first lines.

use std::collections::{HashMap, HashSet};

use tindra_model::{Error, Result};

use super::records::{Cell, Records, Syntax};
use super::spelling::is_number;
use crate::format::suffixes;
use crate::read::ReadOptions;
use crate::read::chunks::{NOT_UTF8, TextFile};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// The header must end within this many bytes.
const SAMPLE_BYTES: [usize; 2] = [64 << 10, 8 << 20];
const SAMPLE_RECORDS: usize = 100;
const EDGE_COLUMNS: [&str; 3] = ["src", "dst", "weight"];

/// What the header of an edge list may call the two ends.
const END_NAMES: [[&str; 2]; 3] = [["src", "dst"], ["source", "target"], ["from", "to"]];

#[derive(Debug)]
pub(super) struct Dialect {
    pub syntax: Syntax,
    pub names: Vec<String>,
    /// The offset of the line after the header.
    pub data_start: usize,
    /// Whether the header has a space after each delimiter, so that such spaces are not part of the text.
    pub padded: bool,
    /// Whether every cell is in quotes, needed or not.
    pub all_quoted: bool,
}

/// A record near the top of the file.
struct Line {
    /// Its first line, from 0.
    number: usize,
    /// The line after its last.
    end: usize,
    cells: Vec<String>,
    padded: bool,
    quoted: bool,
}

impl Line {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn names_both(&self, names: &[&str; 2]) -> bool {
        names.iter().all(|name| self.cells.iter().any(|cell| cell.eq_ignore_ascii_case(name)))
    }

    fn numbers(&self) -> usize {
        self.cells.iter().filter(|cell| is_number(cell.as_bytes())).count()
    }
}

fn sample(head: &[u8], syntax: Syntax, skip: usize) -> Vec<Line> {
    let mut text = head[line_start(head, syntax, skip)..].to_vec();
    // A fault is reported, with its line, when the file is read.
    let _ = syntax.normalise(&mut text);
    let (mut records, mut lines, mut cells) = (Records::new(&text, syntax.delimiter), vec![], vec![]);
    let count = |text: &[u8]| memchr::memchr_iter(b'\n', text).count();
    while lines.len() < SAMPLE_RECORDS
        && let Some(start) = records.next_into(&mut cells)
    {
        let number = skip + count(&text[..start]);
        let end = number + 1 + cells.iter().map(|cell| count(cell.0)).sum::<usize>();
        let padded = cells.len() > 1 && cells[1..].iter().all(|cell| cell.0.starts_with(b" "));
        let quoted = cells.iter().all(|cell| cell.quoted().is_some());
        lines.push(Line { number, end, padded, quoted, cells: cells.drain(..).map(Cell::to_text).collect() });
    }
    lines
}

fn line_start(text: &[u8], syntax: Syntax, line: usize) -> usize {
    line.checked_sub(1)
        .map_or(0, |before| memchr::memchr_iter(syntax.line_end, text).nth(before).map_or(text.len(), |end| end + 1))
}

/// The index of the header: the first line, unless it is plainly a title.
fn find_header(lines: &[Line]) -> usize {
    let mut counts = HashMap::new();
    lines.iter().for_each(|line| *counts.entry(line.cells.len()).or_insert(0) += 1);
    let width = counts.into_iter().max_by_key(|&(width, count)| (count, width)).map_or(0, |(width, _)| width);
    // A spreadsheet pads a title with empty cells to the width of the table.
    let is_single = |line: &Line| width > 1 && line.filled() == 1 && !line.cells[0].is_empty();
    let found = lines.iter().position(|line| line.cells.len() >= width && !is_single(line)).unwrap_or(0);
    let (above, [header, body @ ..]) = lines.split_at(found) else { return 0 };
    let is_set_apart = above.last().is_some_and(|last| header.number > last.end);
    let heads_numbers = |column: usize| {
        let filled = || body.iter().filter_map(|line| line.cells.get(column)).filter(|cell| !cell.is_empty());
        2 * filled().filter(|cell| is_number(cell.as_bytes())).count() > filled().count()
    };
    // Read as the header, a padded title would leave columns without names, and no row would be refused.
    let is_padded = above.iter().all(|line| line.cells.len() >= width) && width > 2 && header.filled() == width;
    let stands_out = is_set_apart || above.iter().all(is_single) && (is_padded || (0..width).any(heads_numbers));
    if header.numbers() == 0 && header.filled() > 1 && stands_out { found } else { 0 }
}

impl Dialect {
    /// `None` for a file without a record.
    pub fn of(file: &TextFile, is_edge_list: bool, options: &ReadOptions) -> Result<Option<Self>> {
        let delimiters = match (options.delimiter.as_deref(), suffixes(file.path()).1.as_str()) {
            _ if is_edge_list => vec![b'\t'],
            (Some("tab" | "\\t"), _) => vec![b'\t'],
            (Some(text), _) if text.len() == 1 && !text.contains(['"', '\n', '\r']) => text.into(),
            (Some(text), _) => {
                return Err(Error::parameter(format!(
                    "delimiter must be one ASCII character or \"tab\", not {text:?}"
                )));
            }
            (None, "tsv") => DELIMITERS.iter().cycle().skip(2).take(4).copied().collect(),
            (None, _) => DELIMITERS.into(),
        };
        for bytes in SAMPLE_BYTES {
            let (mut head, is_whole) = file.head(bytes)?;
            let line_end = if head.contains(&b'\n') || !head.contains(&b'\r') { b'\n' } else { b'\r' };
            if !is_whole {
                head.truncate(memchr::memrchr(line_end, &head).unwrap_or(0));
            }
            let candidate = |&delimiter: &u8| {
                let syntax = Syntax { delimiter, line_end, is_edge_list };
                let mut lines = sample(&head, syntax, options.skip_lines.unwrap_or(0));
                let guess_title = options.skip_lines.is_none() && options.header.is_none() && !is_edge_list;
                let titles = lines.drain(..if guess_title { find_header(&lines) } else { 0 }).count();
                (syntax, lines, titles)
            };
            // The best delimiter splits the header, and most rows into as many cells. The first wins a tie.
            let merit =
                |(_, lines, _): &(Syntax, Vec<Line>, usize)| match lines.first().map(|header| header.cells.len()) {
                    Some(width @ 2..) => {
                        (1000 * lines.iter().filter(|line| line.cells.len() == width).count() / lines.len(), width)
                    }
                    _ => (0, 0),
                };
            let Some((syntax, lines, titles)) = delimiters.iter().rev().map(candidate).max_by_key(merit) else { break };
            if is_whole || lines.len() > 2 || bytes == SAMPLE_BYTES[1] && !lines.is_empty() {
                if titles > 0 {
                    let (path, line) = (file.path().display(), lines[0].number + 1);
                    crate::warning!(
                        "{path}: the header is taken to be line {line}, below a title; set the option skip_lines to decide"
                    );
                }
                return lines.first().map(|_| Self::from_lines(file, &head, syntax, &lines, options)).transpose();
            }
        }
        Err(Error::file(file.path(), format!("no header ends within the first {} MB", SAMPLE_BYTES[1] >> 20)))
    }

    fn from_lines(file: &TextFile, head: &[u8], syntax: Syntax, lines: &[Line], options: &ReadOptions) -> Result<Self> {
        let first = &lines[0];
        let refuse =
            |cause: &str| Error::data(format!("{}, line {}: {cause}", file.path().display(), first.number + 1));
        let has_header = match options.header {
            Some(given) => given,
            None if syntax.is_edge_list => {
                if first.cells.len() == 1 && first.cells[0].contains([',', ';']) {
                    return Err(refuse("an edge list has white space between its ids; set format to csv"));
                }
                let is_named = END_NAMES.iter().any(|ends| first.names_both(ends)) || first.cells == ["id"];
                let is_guessed = !is_named
                    && first.numbers() == 0
                    && lines.get(1).is_some_and(|line| line.numbers() == line.cells.len());
                if is_guessed {
                    crate::warning!(
                        "{}",
                        refuse("this is taken for a header; if it is data, set the option header to false")
                    );
                }
                is_named || is_guessed
            }
            None if first.numbers() == first.cells.len() => {
                return Err(refuse(
                    "this looks like data, not column names; set the option header to false, or to true",
                ));
            }
            None => true,
        };
        let data_start = line_start(head, syntax, if has_header { first.end } else { first.number });
        let header = &head[line_start(head, syntax, first.number)..data_start];
        if std::str::from_utf8(header).is_err() || header.contains(&0) {
            return Err(refuse(NOT_UTF8));
        }
        let ends = END_NAMES.iter().find(|ends| has_header && first.names_both(ends));
        let name = |(index, cell): (usize, &String)| {
            let standard = match ends {
                _ if !syntax.is_edge_list => None,
                Some(ends) => ends.iter().position(|end| end.eq_ignore_ascii_case(cell)),
                None => Some(index).filter(|&index| index < 2 || !has_header),
            };
            match standard.and_then(|index| EDGE_COLUMNS.get(index)) {
                Some(name) => (*name).into(),
                None if has_header && !cell.is_empty() => cell.clone(),
                None => format!("_c{index}"),
            }
        };
        let mut names: Vec<String> = first.cells.iter().enumerate().map(name).collect();
        // A delimiter at the end of every line adds no column.
        while names.len() > 1
            && has_header
            && lines.iter().all(|line| line.cells.get(names.len() - 1).is_none_or(String::is_empty))
        {
            names.pop();
        }
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
            return Err(refuse(&format!(
                "two columns are named {name:?}; rename one, or set the option header to false if this is data"
            )));
        }
        let is_word = |cell: &String| cell.chars().all(|character| character.is_alphanumeric() || character == '_');
        let all_quoted = lines.iter().all(|line| line.quoted) && first.cells.iter().any(is_word);
        Ok(Self { syntax, names, data_start, padded: first.padded, all_quoted })
    }
}
