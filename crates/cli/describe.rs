//! `describe`.

use std::path::PathBuf;

use clap::Args;
use tindra::prelude::*;

use crate::files::Input;
use crate::{inspect, terminal};

/// The rows of [`DataFrame::summary`] after its count.
const STATISTICS: [&str; 7] = ["mean", "stddev", "min", "25%", "50%", "75%", "max"];

#[derive(Args)]
pub struct Describe {
    /// A file, folder, pattern or database's URL
    #[arg(value_name = "PATH")]
    data: PathBuf,
    #[command(flatten)]
    input: Input,
}

impl Describe {
    pub fn run(self, session: &Session) -> Result<()> {
        let rows = self.input.read(session, &self.data)?.stable();
        let (schema, count) = (rows.schema(), rows.count()?);
        let (mut nulls, mut cells) = (vec![], vec![vec![]; STATISTICS.len()]);
        for field in schema.fields() {
            let values = rows.select([col(field.name()).alias("value")])?.cache();
            nulls.push(values.filter(col("value").is_null())?.count()? as i64);
            let summary = values.summary()?;
            let found: Vec<Option<String>> = match summary.columns().len() {
                1 => vec![],
                _ if field.data_type().is_numeric() => summary
                    .values::<Option<f64>>("value")?
                    .into_iter()
                    .map(|value| Some(inspect::rounded(value?)))
                    .collect(),
                _ => summary.values("value")?,
            };
            cells
                .iter_mut()
                .zip(1..)
                .for_each(|(all, nth)| all.push(found.get(nth).cloned().flatten().unwrap_or_default()));
        }
        let known = [
            ("column", column(rows.columns())),
            ("type", column(schema.fields().iter().map(|field| field.data_type().to_string()))),
            ("nulls", column(nulls)),
        ];
        let table =
            session.from_columns(known.into_iter().chain(STATISTICS.into_iter().zip(cells.into_iter().map(column))))?;
        terminal::print(&format!("{count} rows\n{}", table.to_table(usize::MAX)?))
    }
}
