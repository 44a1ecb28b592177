//! CSV files and edge lists.
//!
//! A column's type depends on all its cells, so opening parses every chunk, in parallel and each with its
//! own guess. The guesses are then reconciled, and the few chunks that guessed wrong are parsed again.
//! The batches are kept while memory is spare; otherwise a chunk is parsed whenever it is read.

mod dates;
mod dialect;
mod parse;
mod records;
mod spelling;

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema};
use dialect::Dialect;
use indexmap::IndexMap;
use parking_lot::Mutex;
use parse::{Evidence, ParsedBatch, Parser, Reading};
use spelling::{Spelling, Spellings};
use tindra_model::schema::STRAY_VALUE;
use tindra_model::{Error, Result};

use super::ReadOptions;
use super::chunks::{Chunk, TextFile};
use super::files::{Contents, Split};
use crate::Format;
use crate::engine::{Engine, Lease, bytes_of};
use crate::plan::Batches;

type Columns = IndexMap<String, Evidence>;

/// A chunk that has been parsed.
struct Surveyed {
    file: usize,
    chunk: Chunk,
    dialect: Arc<Dialect>,
    rows: usize,
    empty_rows: usize,
    evidence: Vec<Option<Evidence>>,
    /// Each way in which a batch of a column was read.
    readings: Vec<(usize, Reading)>,
    kept: Option<(Vec<RecordBatch>, Lease)>,
}

struct Survey<'a> {
    engine: &'a Engine,
    options: &'a ReadOptions,
}

pub(super) fn open(
    engine: &Engine,
    texts: &[Arc<TextFile>],
    format: Format,
    options: &ReadOptions,
    types: &[Field],
) -> Result<Contents> {
    let files = engine.map_ordered(texts.iter(), |file| {
        Ok(Dialect::of(file, format == Format::EdgeList, options)?.map(|dialect| (file.clone(), Arc::new(dialect))))
    })?;
    let mut columns = Columns::new();
    for name in files.iter().flatten().flat_map(|(_, dialect)| &dialect.names) {
        let given = types.iter().rfind(|field| field.name() == name).map(|field| field.data_type().clone());
        columns.entry(name.clone()).or_insert_with(|| no_evidence(given, options));
    }
    if columns.is_empty() {
        return Err(Error::file(texts[0].path(), "the file is empty; it needs at least a line of column names"));
    }
    let survey = Survey { engine, options };
    let progress = engine.progress("reading", files.iter().flatten().map(|(file, _)| file.chunk_count()).sum());
    let chunks = files.iter().enumerate().filter_map(|(index, file)| Some((index, file.as_ref()?))).flat_map(
        |(index, (file, dialect))| {
            let syntax = dialect.syntax;
            file.chunks(dialect.data_start, syntax.line_end, move |text| syntax.last_end(text))
                .map(move |chunk| (index, dialect, chunk))
        },
    );
    let mut surveyed = engine.map_ordered(chunks, |(file, dialect, chunk)| {
        let (chunk, text) = chunk?;
        survey.parse(file, chunk, dialect.clone(), text, &columns).inspect(|_| progress.advance(1))
    })?;
    let all_use = |delimiter| files.iter().flatten().all(|(_, dialect)| dialect.syntax.delimiter == delimiter);
    loop {
        surveyed.iter().for_each(|chunk| chunk.inform(&mut columns));
        if surveyed.iter().all(|chunk| chunk.agrees_with(&columns)) && !settle_doubts(&mut columns, all_use(b';'))? {
            break;
        }
        surveyed = survey.revise(surveyed, &columns)?;
    }
    if all_use(b',') && options.decimal_comma.is_none() {
        refuse_lone_decimal_commas(&columns)?;
    }
    warn_of_surprises(&surveyed, &columns);
    let fields = columns.iter().map(|(name, evidence)| field(name, evidence)).collect();
    let (columns, options) = (Arc::new(columns), Arc::new(options.clone()));
    Ok(Contents { fields, splits: surveyed.into_iter().map(|chunk| chunk.into_split(&columns, &options)).collect() })
}

/// The rows below a file's header, unparsed.
pub(super) fn records(file: &TextFile, text: Vec<u8>, options: &ReadOptions) -> Result<super::Records> {
    let Some(Dialect { syntax, data_start, .. }) = Dialect::of(file, false, options)? else {
        return Ok(super::Records::default());
    };
    // A quote at fault shows when its record is parsed.
    let (mut body, mut cells) = (text[data_start..].to_vec(), vec![]);
    let _ = syntax.normalise(&mut body);
    let mut rows = records::Records::new(&body, syntax.delimiter);
    let starts = std::iter::from_fn(|| rows.next_into(&mut cells).inspect(|_| cells.clear()));
    let starts: Vec<usize> = starts.map(|start| data_start + start).chain([text.len()]).collect();
    let (places, delimiter) = (starts.windows(2).map(|pair| pair[0]..pair[1]).collect(), char::from(syntax.delimiter));
    Ok(super::Records { text, places, header: data_start, delimiter: Some(delimiter.into()) })
}

fn no_evidence(given: Option<DataType>, options: &ReadOptions) -> Evidence {
    use Spelling::*;
    let allowed = |spelling| match spelling {
        DecimalComma => options.decimal_comma != Some(false),
        Number | Grouped => options.decimal_comma != Some(true),
        DateDayFirst | TimeDayFirst => options.day_first != Some(false),
        DateMonthFirst | TimeMonthFirst => options.day_first != Some(true),
        _ => true,
    };
    // A type that no spelling has, such as a decimal, is cast from text.
    let read_as = given.as_ref().map(|given| match given {
        _ if given.is_integer() => Integer.data_type(),
        _ if given.is_floating() => Number.data_type(),
        DataType::Timestamp(_, None) => Time.data_type(),
        DataType::Boolean | DataType::Date32 => given.clone(),
        _ => Text.data_type(),
    });
    let fitting = Spellings::matching(|spelling| {
        allowed(spelling) && read_as.as_ref().is_none_or(|wanted| *wanted == spelling.data_type())
    });
    Evidence { fitting, given, has_values: false, has_markers: false, stray: None, doubtful: None }
}

/// Decides the columns that two spellings still fit, or refuses to. Returns whether any must be read anew.
fn settle_doubts(columns: &mut Columns, semicolons: bool) -> Result<bool> {
    use Spelling::*;
    let doubt = |evidence: &Evidence| {
        let spelling = evidence.spelling()?;
        Some((
            spelling,
            spelling.rival().filter(|&rival| evidence.fitting.contains(rival) && evidence.doubtful.is_some())?,
        ))
    };
    // A file keeps to one convention, so its clear columns speak for the others.
    let clear: Vec<Spelling> =
        columns.values().filter(|evidence| doubt(evidence).is_none()).filter_map(Evidence::spelling).collect();
    let shown = |spellings: &[Spelling]| spellings.iter().any(|spelling| clear.contains(spelling));
    let mut changed = false;
    for (name, evidence) in columns {
        let Some((first, rival)) = doubt(evidence) else { continue };
        let (commas, points) = (shown(&[DecimalComma]), shown(&[Number, Grouped]));
        let (days, months) = (shown(&[DateDayFirst, TimeDayFirst]), shown(&[DateMonthFirst, TimeMonthFirst]));
        let keep_first = match first {
            Number if !commas || points => true,
            Number if semicolons => false,
            DecimalComma if commas != points => commas,
            DecimalComma if semicolons && !points => true,
            DateDayFirst | TimeDayFirst if days != months => days,
            _ => {
                let (choice, option) = match first {
                    Number | DecimalComma => ("a decimal mark or a thousands separator", "decimal_comma"),
                    _ => ("the day first or the month first", "day_first"),
                };
                let place = evidence.doubtful.as_deref().unwrap_or_default();
                return Err(Error::data(format!(
                    "{place} in column {name:?} may have {choice}; set the option {option} to true or false"
                )));
            }
        };
        evidence.fitting.remove(if keep_first { rival } else { first });
        changed |= !keep_first;
    }
    Ok(changed)
}

/// Among commas, one column of `"1,2"` may as well hold lists.
fn refuse_lone_decimal_commas(columns: &Columns) -> Result<()> {
    let with_commas: Vec<_> =
        columns.iter().filter(|(_, evidence)| evidence.spelling() == Some(Spelling::DecimalComma)).collect();
    match with_commas[..] {
        [(name, Evidence { given: None, doubtful: Some(place), .. })] => Err(Error::data(format!(
            "{place} in column {name:?} may be a fraction or text; set the option decimal_comma to true or false"
        ))),
        _ => Ok(()),
    }
}

fn warn_of_surprises(surveyed: &[Surveyed], columns: &Columns) {
    for chunks in surveyed.chunk_by(|a, b| a.file == b.file) {
        if let count @ 1.. = chunks.iter().map(|chunk| chunk.empty_rows).sum::<usize>() {
            crate::warning!(
                "{}: rows whose cells are all empty are passed over ({count})",
                chunks[0].chunk.file.path().display()
            );
        }
    }
    for (name, stray) in columns.iter().filter_map(|(name, evidence)| Some((name, evidence.stray.as_ref()?))) {
        if !stray.is_identifier {
            crate::warning!("column {name:?} is mostly numbers, but is read as text because of {}", stray.place);
        }
    }
}

fn field(name: &str, evidence: &Evidence) -> Field {
    let field = Field::new(name, evidence.spelling().map_or(DataType::Null, Spelling::data_type), true);
    field.with_metadata(evidence.stray.iter().map(|stray| (STRAY_VALUE.into(), stray.place.clone())).collect())
}

/// What is known of the columns of one file, for those that are `wanted`.
fn evidence_for(dialect: &Dialect, columns: &Columns, wanted: impl Fn(&String) -> bool) -> Vec<Option<Evidence>> {
    let decided = |mut evidence: Evidence| {
        if evidence.spelling() == Some(Spelling::Text) {
            evidence.fitting = Spellings::matching(|spelling| spelling == Spelling::Text);
        }
        evidence
    };
    dialect.names.iter().map(|name| wanted(name).then(|| decided(columns[name].clone()))).collect()
}

fn to_batches(names: &[&String], parsed: Vec<ParsedBatch>) -> Result<Vec<RecordBatch>> {
    let batch = |(rows, columns): ParsedBatch| {
        let fields =
            names.iter().zip(&columns).map(|(name, column)| Field::new(*name, column.array.data_type().clone(), true));
        let (schema, options) =
            (Schema::new(fields.collect::<Vec<_>>()), RecordBatchOptions::new().with_row_count(Some(rows)));
        Ok(RecordBatch::try_new_with_options(
            schema.into(),
            columns.into_iter().map(|column| column.array).collect(),
            &options,
        )?)
    };
    parsed.into_iter().map(batch).collect()
}

impl Survey<'_> {
    fn parse(
        &self,
        file: usize,
        chunk: Chunk,
        dialect: Arc<Dialect>,
        text: Vec<u8>,
        columns: &Columns,
    ) -> Result<Surveyed> {
        let mut evidence = evidence_for(&dialect, columns, |_| true);
        let (parsed, empty_rows) =
            Parser { chunk: &chunk, dialect: &dialect, options: self.options }.parse(text, &mut evidence)?;
        let rows = parsed.iter().map(|(rows, _)| rows).sum();
        let readings =
            parsed.iter().flat_map(|(_, columns)| columns.iter().map(|column| column.spelling).enumerate()).collect();
        let batches = to_batches(&dialect.names.iter().collect::<Vec<_>>(), parsed)?;
        let lease = self.engine.storage.lease_spare(bytes_of(&batches)).filter(|_| self.engine.remote.is_none());
        let kept = lease.map(|lease| (batches, lease));
        Ok(Surveyed { file, chunk, dialect, rows, empty_rows, evidence, readings, kept })
    }

    fn revise(&self, surveyed: Vec<Surveyed>, columns: &Columns) -> Result<Vec<Surveyed>> {
        if let Some((name, Evidence { given: Some(given), .. })) =
            columns.iter().find(|(_, evidence)| evidence.fitting.first().is_none())
        {
            let cause = format!("column {name:?} spells its {given} values in more than one way; keep to one");
            return Err(Error::file(surveyed[0].chunk.file.path(), cause));
        }
        self.engine.map_ordered(surveyed.into_iter(), |old| match old.agrees_with(columns) {
            true => Ok(old),
            false => self.parse(old.file, old.chunk.clone(), old.dialect, old.chunk.text()?, columns),
        })
    }
}

impl Surveyed {
    fn inform(&self, columns: &mut Columns) {
        self.dialect
            .names
            .iter()
            .zip(self.evidence.iter().flatten())
            .for_each(|(name, evidence)| columns[name].merge(evidence));
    }

    fn agrees_with(&self, columns: &Columns) -> bool {
        self.readings.iter().all(|&(column, reading)| reading.serves(columns[&self.dialect.names[column]].spelling()))
    }

    fn into_split(self, columns: &Arc<Columns>, options: &Arc<ReadOptions>) -> Split {
        let (Self { file, chunk, dialect, rows, kept, .. }, columns, options) =
            (self, columns.clone(), options.clone());
        let kept = Mutex::new(kept);
        let read = move |wanted: &Schema| {
            // A graph reads its edges once, and keeps them in less memory.
            let kept = match dialect.syntax.is_edge_list {
                true => kept.lock().take().map(|(batches, _)| batches),
                false => kept.lock().as_ref().map(|(batches, _)| batches.clone()),
            };
            let batches = if let Some(batches) = kept {
                batches
            } else {
                let wanted: HashSet<&String> = wanted.fields().iter().map(|field| field.name()).collect();
                let mut evidence = evidence_for(&dialect, &columns, |name| wanted.contains(name));
                let (parsed, _) = Parser { chunk: &chunk, dialect: &dialect, options: &options }
                    .parse(chunk.text()?, &mut evidence)?;
                to_batches(&dialect.names.iter().filter(|name| wanted.contains(name)).collect::<Vec<_>>(), parsed)?
            };
            Ok(Box::new(batches.into_iter().map(Ok)) as Batches)
        };
        Split::new(file, rows, read)
    }
}
