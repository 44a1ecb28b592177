//! Actions, which compute rows.

use std::io::{ErrorKind, Write};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use arrow::util::pretty::pretty_format_batches;
use tindra_model::Result;

use super::{Cell, DataFrame};
use crate::expr::count_rows;
use crate::plan::chain;

/// Rows that `show` prints.
const SHOWN_ROWS: usize = 20;
/// Characters of a cell that `show` prints.
const SHOWN_CHARACTERS: usize = 60;

impl DataFrame {
    /// All rows.
    pub fn collect(&self) -> Result<Vec<RecordBatch>> {
        let mut step = self.plan.engine.step(|| "collect".into())?;
        let parts = self.plan.engine.map_ordered(self.plan.parts()?, |part| part?.collect::<Result<Vec<_>>>())?;
        step.rows = Some(parts.iter().flatten().map(|batch| batch.num_rows() as u64).sum());
        Ok(parts.concat())
    }

    /// The rows a batch at a time, in order, computed as they are asked for.
    pub fn batches(&self) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        self.plan.parts().map(chain)
    }

    /// The first `rows` rows, or all if there are fewer.
    pub fn take(&self, rows: usize) -> Result<RecordBatch> {
        Ok(arrow::compute::concat_batches(&self.schema(), &self.limit(rows)?.collect()?)?)
    }

    /// The first row, if there is one.
    pub fn first(&self) -> Result<Option<RecordBatch>> {
        self.take(1).map(|batch| (batch.num_rows() > 0).then_some(batch))
    }

    /// Prints the name and the type of each column.
    pub fn print_schema(&self) -> Result<()> {
        print(
            &self
                .schema()
                .fields()
                .iter()
                .map(|field| format!("{}: {}\n", printable(field.name()), field.data_type()))
                .collect::<String>(),
        )
    }

    /// All values of one column, such as `values::<f64>("prediction")`. Ask for an `Option` if there may be nulls.
    pub fn values<T: Cell + Send + 'static>(&self, column: &str) -> Result<Vec<T>> {
        self.select([column])?.collect_rows()
    }

    /// The number of rows.
    pub fn count(&self) -> Result<usize> {
        if !self.plan.is_partitioned() {
            return Ok(self.select([count_rows()])?.values::<i64>("count")?.iter().sum::<i64>() as usize);
        }
        Ok(self.plan.partitions_of(&[])?.sizes()?.iter().sum())
    }

    /// Prints the first 20 rows.
    pub fn show(&self) -> Result<()> {
        print(&self.to_table(SHOWN_ROWS)?)
    }

    /// The first `rows` rows as a table, with long cells cut short.
    pub fn to_table(&self, rows: usize) -> Result<String> {
        let all = self.take(rows.saturating_add(1))?;
        let shown = all.slice(0, rows.min(all.num_rows()));
        let as_text = |(name, column): (String, &ArrayRef)| {
            let formatter = ArrayFormatter::try_new(column, &FormatOptions::new().with_null("null"))?;
            let cells = (0..column.len()).map(|row| printable(&formatter.value(row).to_string()));
            Ok((printable(&name), Arc::new(StringArray::from_iter_values(cells)) as ArrayRef))
        };
        let columns = self.columns().into_iter().zip(shown.columns()).map(as_text).collect::<Result<Vec<_>>>()?;
        let table = if columns.is_empty() { vec![] } else { vec![RecordBatch::try_from_iter(columns)?] };
        let note =
            if all.num_rows() > rows { format!("only the first {rows} rows are shown\n") } else { String::new() };
        Ok(format!("{}\n{note}", pretty_format_batches(&table)?))
    }

    /// The optimised plan, which shows the filters and the columns that are read. Reads nothing.
    pub fn explain(&self) -> Result<String> {
        self.plan.explain()
    }
}

/// Control characters are escaped, so that a value cannot break the table or drive the terminal.
fn printable(text: &str) -> String {
    let mut characters = text.chars();
    let escaped = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    let shown: String = characters.by_ref().take(SHOWN_CHARACTERS).map(escaped).collect();
    if characters.next().is_some() { shown + "..." } else { shown }
}

/// Writes to standard output. A reader that has gone away, as `head` does, is no failure.
#[doc(hidden)]
pub fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(cause.into()),
        _ => Ok(()),
    }
}
