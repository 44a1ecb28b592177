//! JSON Lines and JSON arrays. Opening scans every record for the shape of its values; reading decodes the wanted
//! columns.

mod records;
mod shape;

use std::io::Cursor;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use arrow::json::ReaderBuilder;
use records::Layout;
use shape::Shape;
use tindra_model::{Error, Result};

use super::chunks::{Chunk, TextFile};
use super::files::{Contents, Split};
use crate::BATCH_ROWS;
use crate::engine::Engine;
use crate::plan::Batches;

/// The bytes from which a file's layout is told.
const HEAD_BYTES: usize = 1 << 16;

/// The shape of a chunk's records, and their number.
fn survey(chunk: &Chunk, text: &[u8], layout: Layout, types: &[Field]) -> Result<(Shape, usize)> {
    chunk.check_utf8(text)?;
    let (mut shape, mut rows) = (Shape::Null, 0);
    for place in layout.records(text) {
        let (record, refuse) = (&text[place.clone()], |cause: &str| chunk.error(text, place.start, cause));
        if record[0] != b'{' {
            return Err(refuse("each record must be a JSON object, one on each line or all in one array"));
        }
        shape.widen(record).map_err(|cause| {
            let (message, line) = (cause.to_string(), cause.line());
            let start = memchr::memchr_iter(b'\n', record).take(line.saturating_sub(1)).last().map_or(0, |end| end + 1);
            match (cause.is_eof(), layout) {
                (true, Layout::Lines) => {
                    refuse("the object does not end on its line; each line must be one whole JSON object")
                }
                (true, _) => refuse("the object that starts here does not end; is the file cut short?"),
                _ => chunk.error(
                    text,
                    place.start + start,
                    message.replace(&format!(" line {line} column "), " character "),
                ),
            }
        })?;
        // Decoding would cut a fraction short without a word.
        if let Some(field) =
            types.iter().find(|field| field.data_type().is_integer() && shape.has_fractions(field.name()))
        {
            let (name, record) =
                (field.name(), serde_json::from_slice::<serde_json::Value>(record).unwrap_or_default());
            let value = &record[name];
            return Err(refuse(&format!("column {name:?} has {value}, which is not an integer; give it another type")));
        }
        rows += 1;
    }
    if layout == Layout::Array && chunk.is_last() && !text.trim_ascii_end().ends_with(b"]") && rows > 0 {
        return Err(chunk.error(text, text.len(), "the array does not end; is the file cut short?"));
    }
    Ok((shape, rows))
}

pub(super) fn open(engine: &Engine, texts: &[Arc<TextFile>], types: &[Field]) -> Result<Contents> {
    let files = engine.map_ordered(texts.iter(), |file| Ok((Layout::of(&file.head(HEAD_BYTES)?.0), file.clone())))?;
    let progress = engine.progress("reading", files.iter().map(|(_, file)| file.chunk_count()).sum());
    let chunks = files.iter().enumerate().flat_map(|(index, &(layout, ref file))| {
        file.chunks(0, b'\n', move |text| layout.last_end(text)).map(move |chunk| (index, layout, chunk))
    });
    let (mut whole, mut splits) = (Shape::Null, vec![]);
    engine.for_each_ordered(
        chunks,
        |(file, layout, chunk)| {
            chunk.and_then(|(chunk, text)| Ok((file, layout, survey(&chunk, &text, layout, types)?, chunk)))
        },
        |(file, layout, (shape, rows), chunk)| {
            whole.merge(shape).map_err(|cause| chunk.error(&[], 0, format!("from here on, {cause}")))?;
            splits.push(Split::new(file, rows, move |wanted| decode(&chunk, layout, wanted)));
            progress.advance(1);
            Ok(())
        },
    )?;
    if matches!(whole, Shape::Null) && types.is_empty() {
        return Err(Error::file(texts[0].path(), "the file is empty; it needs at least one record, or a schema"));
    }
    Ok(Contents { fields: whole.fields(), splits })
}

/// Where each record of a file is.
pub(super) fn places(text: &[u8]) -> Vec<Range<usize>> {
    Layout::of(text).records(text).collect()
}

fn decode(chunk: &Chunk, layout: Layout, wanted: &Schema) -> Result<Batches> {
    // The decoder needs a column to count rows by.
    let schema = if wanted.fields().is_empty() {
        Schema::new(vec![Field::new("\0", DataType::Null, true)])
    } else {
        wanted.clone()
    };
    let builder = ReaderBuilder::new(Arc::new(schema)).with_batch_size(BATCH_ROWS).with_coerce_primitive(true);
    let (path, mut text) = (chunk.file.path().to_owned(), chunk.text()?);
    if layout == Layout::Array {
        text = layout.records(&text).map(|record| &text[record]).collect::<Vec<_>>().concat();
    }
    let batches = builder.build(Cursor::new(text))?;
    Ok(Box::new(batches.map(move |batch| batch.map_err(|cause| Error::from(cause).context(path.display())))))
}
