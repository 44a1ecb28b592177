//! Turns a chunk into batches, and learns on the way which spellings fit its columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, NullArray};
use arrow::datatypes::{DataType, Int64Type};
use tindra_model::{Error, Result};

use super::dialect::Dialect;
use super::records::{Cell, Records};
use super::spelling::{Rules, Spelling, Spellings, is_number};
use crate::BATCH_ROWS;
use crate::read::ReadOptions;
use crate::read::chunks::Chunk;

/// Cells that are looked at to tell a column of text from one of numbers with a stray value.
const STRAY_SAMPLE: usize = 64;

/// What is known of a column, from a chunk or from all.
#[derive(Clone, Debug)]
pub(super) struct Evidence {
    /// The spellings that no cell has ruled out.
    pub fitting: Spellings,
    /// The type that the user gave.
    pub given: Option<DataType>,
    /// Whether any cell is not missing.
    pub has_values: bool,
    /// Whether any cell is missing by a marker such as `NA`.
    pub has_markers: bool,
    /// The value that kept a column of numbers from being one.
    pub stray: Option<Stray>,
    /// The file, the line and the text of a cell that could be read in two ways.
    pub doubtful: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Stray {
    /// The value and where it is.
    pub place: String,
    /// Whether it is digits that must be kept as they are, which is no surprise.
    pub is_identifier: bool,
}

impl Evidence {
    /// Adds what later cells showed.
    pub fn merge(&mut self, later: &Self) {
        if self.fitting.first() != Some(Spelling::Text) && self.stray.is_none() {
            self.stray.clone_from(&later.stray);
        }
        self.fitting.retain(later.fitting);
        self.has_values |= later.has_values;
        self.has_markers |= later.has_markers;
        self.doubtful = self.doubtful.take().or_else(|| later.doubtful.clone());
    }

    /// How to read the column; `None` if it is all empty. Markers alone are text, such as the region `NA`.
    pub fn spelling(&self) -> Option<Spelling> {
        match (self.has_values || self.given.is_some(), self.has_markers) {
            (true, _) => self.fitting.first(),
            (false, true) => Some(Spelling::Text),
            (false, false) => None,
        }
    }
}

/// The number of rows, and the columns.
pub(super) type ParsedBatch = (usize, Vec<Parsed>);

/// A column of a batch, and how it was read.
pub(super) struct Parsed {
    pub array: ArrayRef,
    pub spelling: Reading,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Empty,
    Missing,
    /// Integers that a double holds, and that therefore fit any spelling of numbers.
    SmallIntegers,
    As(Spelling),
}

impl Reading {
    /// Whether a cast gives what reading the cells as `spelling` would.
    pub fn serves(self, spelling: Option<Spelling>) -> bool {
        match self {
            Self::Empty => true,
            Self::Missing => spelling != Some(Spelling::Text),
            Self::SmallIntegers => spelling.is_some_and(|spelling| spelling.data_type().is_numeric()),
            Self::As(used) => Some(used) == spelling,
        }
    }
}

pub(super) struct Parser<'a> {
    pub chunk: &'a Chunk,
    pub dialect: &'a Dialect,
    pub options: &'a ReadOptions,
}

impl Parser<'_> {
    /// The row count and the columns of each batch, and the number of rows of empty cells that were passed over.
    /// Only the columns that have `evidence` are read.
    pub fn parse(&self, mut text: Vec<u8>, evidence: &mut [Option<Evidence>]) -> Result<(Vec<ParsedBatch>, usize)> {
        self.chunk.check_utf8(&text)?;
        self.dialect.syntax.normalise(&mut text).map_err(|(offset, cause)| self.chunk.error(&text, offset, cause))?;
        let (width, mut records) = (self.dialect.names.len(), Records::new(&text, self.dialect.syntax.delimiter));
        let (mut batches, mut cells, mut starts) = (vec![], vec![], vec![]);
        loop {
            cells.clear();
            starts.clear();
            while starts.len() < BATCH_ROWS
                && let Some(start) = records.next_into(&mut cells)
            {
                let found = &cells[starts.len() * width..];
                if found.len() != width {
                    self.check_width(found).map_err(|cause| self.chunk.error(&text, start, cause))?;
                    cells.resize((starts.len() + 1) * width, Cell(&[]));
                }
                starts.push(start);
            }
            if starts.is_empty() {
                return Ok((batches, records.empty_rows));
            }
            let batch = Batch { parser: self, text: &text, cells: &cells, starts: &starts };
            let wanted =
                evidence.iter_mut().enumerate().filter_map(|(column, evidence)| Some((column, evidence.as_mut()?)));
            batches.push((
                starts.len(),
                wanted.map(|(column, evidence)| batch.read(column, evidence)).collect::<Result<_>>()?,
            ));
        }
    }

    fn check_width(&self, cells: &[Cell]) -> Result<(), String> {
        let (found, width) = (cells.len(), self.dialect.names.len());
        let advice = match cells.get(width..) {
            Some(extra) if extra.iter().all(|cell| cell.bare().is_empty()) => return Ok(()),
            None if self.options.pad_short_rows => return Ok(()),
            Some(_) => "put quotes around a cell that holds the delimiter, or set the option delimiter or skip_lines",
            None => "complete or remove it, or set the option pad_short_rows to true",
        };
        Err(format!("this row has {found} cells, but the file has {width} columns; {advice}"))
    }
}

/// The cells of some rows, row by row.
struct Batch<'a> {
    parser: &'a Parser<'a>,
    text: &'a [u8],
    cells: &'a [Cell<'a>],
    starts: &'a [usize],
}

impl Batch<'_> {
    fn read(&self, column: usize, evidence: &mut Evidence) -> Result<Parsed> {
        let Parser { chunk, dialect, options } = self.parser;
        let rules = Rules {
            null_values: &options.null_values,
            trim_text: dialect.padded,
            all_quoted: dialect.all_quoted,
            trusted: evidence.given.is_some(),
        };
        let cells = || self.cells[column..].iter().step_by(dialect.names.len()).copied();
        let line = |row: usize| chunk.line(self.text, self.starts[row]);
        let value = |row: usize| cells().nth(row).map(Cell::to_text).unwrap_or_default();
        let place = |row: usize| format!("{}, line {}: {:?}", chunk.file.path().display(), line(row), value(row));

        if evidence.fitting.first() != Some(Spelling::Text) && cells().all(|cell| rules.is_missing(cell.bare())) {
            let is_text =
                |cell: Cell| !rules.is_empty(cell) && (rules.null_values.is_empty() || cell.bare().is_empty());
            let has_markers = cells().any(is_text);
            evidence.has_markers |= has_markers;
            let spelling = if has_markers { Reading::Missing } else { Reading::Empty };
            return Ok(Parsed { array: Arc::new(NullArray::new(self.starts.len())), spelling });
        }
        let (had_numbers, mut furthest) = (std::mem::replace(&mut evidence.has_values, true), None);
        while let Some(spelling) = evidence.fitting.first() {
            let array = match spelling.read(cells(), rules)? {
                Ok(array) => array,
                Err(row) => {
                    evidence.fitting.remove(spelling);
                    furthest = furthest.max(Some((row, spelling.data_type().is_numeric())));
                    continue;
                }
            };
            if let Some(rival) = spelling.rival().filter(|&rival| evidence.fitting.contains(rival)) {
                match rival.read(cells(), rules)? {
                    Err(_) => evidence.fitting.remove(rival),
                    Ok(other) if evidence.doubtful.is_none() => {
                        let row = (0..array.len()).find(|&row| array.slice(row, 1) != other.slice(row, 1));
                        evidence.doubtful = row.map(place);
                    }
                    Ok(_) => {}
                }
            }
            if spelling == Spelling::DecimalComma && evidence.doubtful.is_none() {
                evidence.doubtful = cells().position(|cell| cell.0.contains(&b',')).map(place);
            }
            if let (Spelling::Text, Some((row, true))) = (spelling, furthest) {
                let present: Vec<_> =
                    cells().map(Cell::bare).filter(|bare| !rules.is_missing(bare)).take(STRAY_SAMPLE).collect();
                if had_numbers || 2 * present.iter().filter(|bare| is_number(bare)).count() >= present.len() {
                    let place = format!("{:?} on line {} of {}", value(row), line(row), chunk.file.path().display());
                    evidence.stray = Some(Stray { place, is_identifier: is_number(value(row).as_bytes()) });
                }
            }
            let small = |array: &ArrayRef| {
                array.as_primitive::<Int64Type>().values().iter().all(|value| value.unsigned_abs() <= 1 << 53)
            };
            let spelling = if spelling == Spelling::Integer && small(&array) {
                Reading::SmallIntegers
            } else {
                Reading::As(spelling)
            };
            return Ok(Parsed { array, spelling });
        }
        let (row, name) = (furthest.map_or(0, |(row, _)| row), &dialect.names[column]);
        Err(self.misfit(row, format!("column {name:?} has {:?}", value(row)), evidence))
    }

    fn misfit(&self, row: usize, what: String, evidence: &Evidence) -> Error {
        let given = evidence.given.as_ref().unwrap_or(&DataType::Utf8);
        let cause = format!(
            "{what}, which is not {given}; correct it, list it in the option null_values, or give another type"
        );
        self.parser.chunk.error(self.text, self.starts[row], cause)
    }
}
