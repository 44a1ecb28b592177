//! LIBSVM: `label [qid:N] index:value ...` on each line, with `#` comments.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field};
use tindra_model::schema::{Features, number_field};
use tindra_model::sparse::{MAX_WIDTH, SparseBuilder};
use tindra_model::vector::number_array;
use tindra_model::{Error, Result};

use super::ReadOptions;
use super::chunks::{Chunk, TextFile};
use super::files::{Contents, Split};
use crate::BATCH_ROWS;
use crate::engine::Engine;
use crate::plan::Batches;

#[derive(Default)]
struct Line {
    label: f64,
    query: Option<i64>,
    /// By ascending index.
    entries: Vec<(usize, f64)>,
}

impl Line {
    fn parse(&mut self, text: &str) -> Result<(), String> {
        let mut words = text.split_ascii_whitespace();
        let label = words.next().unwrap_or_default();
        self.label = fast_float2::parse(label).map_err(|_| format!("the label {label:?} is not one number"))?;
        self.query = None;
        self.entries.clear();
        for word in words {
            let mut add = || {
                match word.split_once(':')? {
                    ("qid", query) => self.query = Some(query.parse().ok()?),
                    (index, value) => self.entries.push((index.parse().ok()?, fast_float2::parse(value).ok()?)),
                }
                Some(())
            };
            add().ok_or_else(|| format!("{word:?} is not an index, a colon and a number"))?;
        }
        self.entries.sort_unstable_by_key(|&(index, _)| index);
        match self.entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(format!("the index {} is there twice; keep one", pair[0].0)),
            None => Ok(()),
        }
    }
}

/// Hands each line that holds a row to `each`, which may refuse it.
fn parse(chunk: &Chunk, text: &[u8], mut each: impl FnMut(&Line) -> Result<(), String>) -> Result<()> {
    let (mut line, mut offset) = (Line::default(), 0);
    for whole in chunk.check_utf8(text)?.split_inclusive('\n') {
        let data = whole.split_once('#').map_or(whole, |(data, _)| data).trim_ascii();
        if !data.is_empty() {
            line.parse(data).and_then(|()| each(&line)).map_err(|cause| chunk.error(text, offset, cause))?;
        }
        offset += whole.len();
    }
    Ok(())
}

/// What a chunk holds.
#[derive(Default)]
struct Survey {
    rows: usize,
    has_zero: bool,
    has_queries: bool,
    highest: usize,
}

impl Survey {
    fn add(&mut self, line: &Line, options: &ReadOptions) -> Result<(), String> {
        self.rows += 1;
        self.has_queries |= line.query.is_some();
        self.has_zero |= line.entries.first().is_some_and(|&(index, _)| index == 0);
        self.highest = line.entries.last().map_or(self.highest, |&(index, _)| index.max(self.highest));
        if self.has_zero && options.zero_based == Some(false) {
            return Err("an index is 0, but the option zero_based is false; set it to true".into());
        }
        if self.highest >= MAX_WIDTH {
            return Err(format!("the index {} is not below the limit of {MAX_WIDTH}", self.highest));
        }
        Ok(())
    }
}

pub(super) fn open(engine: &Engine, files: &[Arc<TextFile>], options: &ReadOptions) -> Result<Contents> {
    let chunks = engine.map_ordered(TextFile::lines_of(files), |(file, chunk)| {
        let ((chunk, text), mut survey) = (chunk?, Survey::default());
        parse(&chunk, &text, |line| survey.add(line, options))?;
        Ok((file, chunk, survey))
    })?;
    let surveys = || chunks.iter().map(|(_, _, survey)| survey);
    if surveys().all(|survey| survey.rows == 0) && options.num_features.is_none() {
        return Err(Error::file(files[0].path(), "the file is empty; it needs at least one row"));
    }
    let base = usize::from(!options.zero_based.unwrap_or_else(|| surveys().any(|survey| survey.has_zero)));
    let needed = (surveys().map(|survey| survey.highest).max().unwrap_or(0) + 1 - base).max(1);
    let width = options.num_features.unwrap_or(needed);
    if let Some((file, ..)) = chunks.iter().find(|(_, _, survey)| survey.highest >= width + base) {
        let cause = format!("there are {needed} features, but the option num_features is {width}; raise it");
        return Err(Error::file(files[*file].path(), cause));
    }

    let mut fields = vec![number_field("label"), Features::numbered("features", width).sparse_field("features")];
    fields.extend(surveys().any(|survey| survey.has_queries).then(|| Field::new("qid", DataType::Int64, true)));
    let split = |(file, chunk, survey): (usize, Chunk, Survey)| {
        Split::new(file, survey.rows, move |_| decode(&chunk, base, width))
    };
    Ok(Contents { fields, splits: chunks.into_iter().map(split).collect() })
}

fn decode(chunk: &Chunk, base: usize, width: usize) -> Result<Batches> {
    let mut parts: Vec<(Vec<f64>, SparseBuilder, Vec<Option<i64>>)> = vec![];
    parse(chunk, &chunk.text()?, |line| {
        let (labels, vectors, queries) = match parts.last_mut().filter(|part| part.0.len() < BATCH_ROWS) {
            Some(part) => part,
            None => parts.push_mut(Default::default()),
        };
        labels.push(line.label);
        queries.push(line.query);
        line.entries.iter().for_each(|&(index, value)| vectors.push(index - base, value));
        vectors.end_row();
        Ok(())
    })?;
    Ok(Box::new(parts.into_iter().map(move |(labels, vectors, queries)| {
        let (features, queries) =
            (vectors.finish(width)?.into_array()?, Arc::new(Int64Array::from(queries)) as ArrayRef);
        Ok(RecordBatch::try_from_iter([("label", number_array(labels)), ("features", features), ("qid", queries)])?)
    })))
}
