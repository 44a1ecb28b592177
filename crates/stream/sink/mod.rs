//! Where a running query's rows go.

pub mod files;
#[cfg(feature = "kafka")]
pub mod kafka;

use std::path::PathBuf;

use tindra_core::DataFrame;
use tindra_core::connect::{Connector, WriteOptions};
use tindra_model::Result;

/// One batch of one query.
#[derive(Clone, Copy)]
pub struct Turn<'a> {
    pub query: &'a str,
    pub batch: u64,
}

pub trait Sink: Send {
    /// After a crash, it may be given the last batch again.
    fn write(&mut self, turn: Turn, rows: &DataFrame) -> Result<()>;

    /// Whether a batch that is given again leaves no trace, provided that it has the same rows.
    fn is_exactly_once(&self) -> bool {
        false
    }

    /// Told that no batch before this one will be given again.
    fn settle(&mut self, _next: Turn) -> Result<()> {
        Ok(())
    }
}

pub struct Function<F>(pub F);

impl<F: FnMut(&DataFrame, u64) -> Result<()> + Send> Sink for Function<F> {
    fn write(&mut self, turn: Turn, rows: &DataFrame) -> Result<()> {
        self.0(rows, turn.batch)
    }
}

/// A Delta table, whose log records the last batch of each query.
pub struct Table {
    pub connector: &'static dyn Connector,
    pub path: PathBuf,
    pub options: WriteOptions,
}

impl Sink for Table {
    fn write(&mut self, turn: Turn, rows: &DataFrame) -> Result<()> {
        self.options.transaction = Some((format!("tindra-{}", turn.query), turn.batch));
        self.connector.write(rows, &self.path, &self.options)
    }

    fn is_exactly_once(&self) -> bool {
        true
    }
}
