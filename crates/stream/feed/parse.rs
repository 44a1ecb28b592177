//! Records as rows. When some are malformed, halving finds them, and the rest are still parsed in bulk.

use std::ops::Range;
use std::path::Path;

use arrow::array::RecordBatch;
use tindra_core::DataFrame;
use tindra_core::connect::{Records, conform};
use tindra_model::{Error, Result};

use crate::read::Unbounded;

/// A malformed record.
pub struct Reject {
    pub position: String,
    pub cause: String,
    /// `None` if it is a whole file, which stays where it is.
    pub record: Option<Vec<u8>>,
}

/// The rows of a batch so far, and what was set aside.
pub struct Parsed<'a> {
    stream: &'a Unbounded,
    salvages: bool,
    pub batches: Vec<RecordBatch>,
    rejects: Vec<Reject>,
}

impl<'a> Parsed<'a> {
    pub fn new(stream: &'a Unbounded, salvages: bool) -> Self {
        Self { stream, salvages, batches: vec![], rejects: vec![] }
    }

    pub fn reject(&mut self, position: String, cause: &Error, record: Option<&[u8]>) -> Result<()> {
        if !self.salvages {
            let cause = format!("{position}: {cause}. To set what is malformed aside and go on, set dead_letters");
            return Err(Error::data(cause));
        }
        self.rejects.push(Reject { position, cause: cause.to_string(), record: record.map(Vec::from) });
        Ok(())
    }

    /// Adds some records of a file or of messages. `position` tells where one of them is; it is asked in their order.
    pub fn add(
        &mut self,
        records: &Records,
        some: Range<usize>,
        file: Option<&Path>,
        position: &mut dyn FnMut(usize) -> String,
    ) -> Result<()> {
        if some.is_empty() {
            return Ok(());
        }
        match self.stream.settings.reader.parse(records, some.clone(), file.map(|file| [&*self.stream.path, file])) {
            Ok(batches) => self.batches.extend(batches),
            Err(cause) if some.len() == 1 => {
                let record = records.text[records.places[some.start].clone()].trim_ascii_end();
                self.reject(position(some.start), &cause, Some(record))?;
            }
            Err(_) => {
                let middle = some.start.midpoint(some.end);
                self.add(records, some.start..middle, file, position)?;
                self.add(records, middle..some.end, file, position)?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<(DataFrame, Vec<Reject>)> {
        let (session, schema) = (self.stream.settings.reader.settings()?.0, &self.stream.schema);
        let batches = self.batches.iter().map(|batch| conform(schema, batch.columns(), batch.num_rows()));
        Ok((session.from_batches(schema.clone(), batches.collect::<Result<Vec<_>>>()?)?, self.rejects))
    }
}
