//! Text as separate records, so that a stream can tell the malformed ones from the rest.

use std::ops::Range;
use std::path::Path;

use arrow::array::RecordBatch;
use tindra_model::{Error, Result};

use super::chunks::TextFile;
use super::{DataFrameReader, csv, json};
use crate::Format;

/// Records of a text format.
#[derive(Default)]
pub struct Records {
    /// The records, and whatever is between them.
    pub text: Vec<u8>,
    /// Where each is.
    pub places: Vec<Range<usize>>,
    /// The bytes at the start of the text that name the columns.
    pub(super) header: usize,
    pub(super) delimiter: Option<String>,
}

impl Records {
    /// Adds a message.
    pub fn push(&mut self, record: &[u8]) {
        self.places.push(self.text.len()..self.text.len() + record.len());
        self.text.extend_from_slice(record);
    }
}

/// The cause of an error, without the file and the line that it starts with.
fn without_place(error: Error, file: &Path) -> Error {
    let message = error.to_string();
    let cause = message.strip_prefix(&*file.to_string_lossy()).and_then(|rest| rest.split_once(": "));
    cause.map_or(error.clone(), |(_, cause)| Error::new(error.kind(), cause))
}

impl DataFrameReader {
    /// The records of a CSV, JSON or plain text file.
    #[doc(hidden)]
    pub fn records(&self, file: &Path) -> Result<Option<Records>> {
        let format = self.format.map_or_else(|| Format::of_path(file), Ok)?;
        if ![Format::Csv, Format::Json, Format::Text].contains(&format) {
            return Ok(None);
        }
        let file = TextFile::open(file, self.options.encoding.as_deref())?;
        let text = file.head(usize::MAX)?.0;
        Ok(Some(match format {
            Format::Csv => csv::records(&file, text, &self.options)?,
            Format::Json => Records { places: json::places(&text), text, ..Records::default() },
            _ => {
                let mut lines = Records::default();
                text.split_inclusive(|&byte| byte == b'\n').for_each(|line| lines.push(line));
                lines
            }
        }))
    }

    /// The rows of some records, which came from a file below a folder or else are messages, each of one row.
    /// An error gives the cause alone.
    #[doc(hidden)]
    pub fn parse(&self, records: &Records, some: Range<usize>, from: Option<[&Path; 2]>) -> Result<Vec<RecordBatch>> {
        let [root, file] = from.unwrap_or([Path::new("message"); 2]);
        let (mut reader, format) = (self.clone(), self.format.map_or_else(|| Format::of_path(file), Ok)?);
        let mut text = records.text[..records.header].to_vec();
        if format == Format::Csv {
            let options = &mut reader.options;
            options.delimiter = records.delimiter.clone().or(options.delimiter.take()).or(Some(",".into()));
            options.header = options.header.or(from.is_none().then_some(false));
        }
        for place in &records.places[some.clone()] {
            let (record, start) = (&records.text[place.clone()], text.len());
            text.extend_from_slice(record.strip_suffix(b"\n").unwrap_or(record));
            if format == Format::Json {
                if !record.trim_ascii_start().starts_with(b"{") {
                    return Err(Error::data("each record must be a JSON object"));
                }
                text[start..].iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b' ');
            }
            text.push(b'\n');
        }
        let rows = reader.open(root, &[file.into()], Some(text)).and_then(|frame| frame.collect());
        let rows = rows.map_err(|error| without_place(error, file))?;
        match rows.iter().map(RecordBatch::num_rows).sum::<usize>() {
            count if from.is_none() && count != some.len() => Err(Error::data(format!("it has {count} rows, not one"))),
            _ => Ok(rows),
        }
    }
}
