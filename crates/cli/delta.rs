//! `delta`.

use std::path::PathBuf;

use clap::Subcommand;
use tindra::prelude::*;

use crate::files::{Input, Output, name_and_value};
use crate::terminal;

#[derive(Subcommand)]
pub enum Action {
    /// List a table's versions, latest first
    History {
        /// The table's folder
        table: PathBuf,
        #[command(flatten)]
        output: Output,
    },
    /// Remove rows
    Delete {
        /// The table's folder
        table: PathBuf,
        /// Which rows, in SQL
        #[arg(long = "where", value_name = "CONDITION")]
        condition: String,
    },
    /// Change rows
    Update {
        /// The table's folder
        table: PathBuf,
        /// Which rows, in SQL
        #[arg(long = "where", value_name = "CONDITION")]
        condition: String,
        /// A column and its new value, in SQL
        #[arg(long, required = true, value_name = "COLUMN=VALUE", value_parser = name_and_value)]
        set: Vec<(String, String)>,
    },
    /// Update the rows that a source matches, and insert its others
    Merge {
        /// The table's folder
        table: PathBuf,
        /// The source's rows: a file, folder, pattern or table
        #[arg(long, value_name = "PATH")]
        data: PathBuf,
        /// When two rows match, in SQL: "target.id = source.id"
        #[arg(long, value_name = "CONDITION")]
        on: String,
        /// What becomes of a row of the table that the source matches
        #[arg(long, default_value = "update", value_parser = ["update", "delete", "keep"])]
        matched: String,
        /// A column to update and its new value, in SQL [default: every column, from the source]
        #[arg(long, value_name = "COLUMN=VALUE", value_parser = name_and_value)]
        set: Vec<(String, String)>,
        /// Leave out the rows of the source that match none
        #[arg(long)]
        no_insert: bool,
        /// Remove the rows of the table that the source does not match
        #[arg(long)]
        delete_unmatched: bool,
        #[command(flatten)]
        input: Input,
    },
}

impl Action {
    pub fn run(self, session: &Session) -> Result<()> {
        let open = |table| DeltaTable::open(session, table);
        let changes = match self {
            Self::History { table, output } => return output.write(&open(table)?.history()?),
            Self::Delete { table, condition } => open(table)?.delete(expr(condition))?,
            Self::Update { table, condition, set } => {
                open(table)?.update(expr(condition), set.iter().map(|(name, value)| (name.trim(), expr(value))))?
            }
            Self::Merge { table, data, on, matched, set, no_insert, delete_unmatched, input } => {
                let mut merge = open(table)?.merge(&input.read(session, &data)?, &on);
                let set: Vec<(&str, &str)> = set.iter().map(|(name, value)| (name.trim(), value.as_str())).collect();
                merge = match (matched.as_str(), set.is_empty()) {
                    ("update", true) => merge.when_matched_update_all(None),
                    ("update", false) => merge.when_matched_update(None, &set),
                    (_, false) => return Err(Error::parameter("--set needs --matched update")),
                    ("delete", _) => merge.when_matched_delete(None),
                    _ => merge,
                };
                if !no_insert {
                    merge = merge.when_not_matched_insert_all(None);
                }
                if delete_unmatched {
                    merge = merge.when_not_matched_by_source_delete(None);
                }
                merge.execute()?
            }
        };
        let tindra::delta::Changes { version, inserted, updated, deleted, .. } = changes;
        terminal::print(&format!("version {version}: {inserted} inserted, {updated} updated, {deleted} deleted\n"))
    }
}
