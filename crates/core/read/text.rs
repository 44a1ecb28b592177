//! Plain text, a row for each line.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field};
use tindra_model::Result;

use super::chunks::{Chunk, TextFile};
use super::files::{Contents, Split};
use crate::BATCH_ROWS;
use crate::engine::Engine;
use crate::plan::Batches;

const COLUMN: &str = "value";

pub(super) fn open(engine: &Engine, files: &[Arc<TextFile>]) -> Result<Contents> {
    let splits = engine.map_ordered(TextFile::lines_of(files), |(file, chunk)| {
        let (chunk, text) = chunk?;
        Ok(Split::new(file, memchr::memchr_iter(b'\n', &text).count(), move |_| decode(&chunk)))
    })?;
    Ok(Contents { fields: vec![Field::new(COLUMN, DataType::Utf8, true)], splits })
}

fn decode(chunk: &Chunk) -> Result<Batches> {
    let text = chunk.text()?;
    let lines: Vec<&str> = chunk.check_utf8(&text)?.lines().collect();
    let batch = |lines: &[&str]| {
        Ok(RecordBatch::try_from_iter([(COLUMN, Arc::new(StringArray::from_iter_values(lines)) as ArrayRef)])?)
    };
    Ok(Box::new(lines.chunks(BATCH_ROWS).map(batch).collect::<Vec<_>>().into_iter()))
}
