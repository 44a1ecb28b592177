//! `sql`.

use clap::Args;
use tindra::{Result, Session};

use crate::files::{Input, Output, name_and_value};

#[derive(Args)]
pub struct Sql {
    /// The query
    query: String,
    /// A file, folder, pattern or database's URL, and the name that the query calls it by
    #[arg(long, value_name = "NAME=PATH", value_parser = name_and_value)]
    table: Vec<(String, String)>,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
}

impl Sql {
    pub fn run(self, session: &Session) -> Result<()> {
        self.output.check()?;
        for (name, path) in &self.table {
            self.input.for_table(name, &self.table).read(session, path.as_ref())?.create_view(name);
        }
        self.output.write(&session.sql(&self.query)?)
    }
}
