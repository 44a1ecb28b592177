//! Merging a frame into a table.

use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::DFSchema;
use deltalake_core::operations::merge::{InsertBuilder, MergeBuilder, UpdateBuilder};
use tindra_core::DataFrame;
use tindra_core::connect::EngineResult;
use tindra_core::expr::{Expr, expr};
use tindra_model::{Error, Result, schema};

use super::change::{Changes, DeltaTable, Scope, columns_of};
use super::log::{self, explain, wait};
use super::write;
use crate::fit::stored_schema;

#[derive(Clone, Copy, Debug)]
enum Action {
    Update,
    Delete,
    Insert,
    DeleteUnmatched,
}

#[derive(Clone, Debug)]
struct Clause {
    action: Action,
    condition: Option<Expr>,
    /// If none, each column takes the source's of its name.
    values: Option<Vec<(String, Expr)>>,
}

/// A merge that is being described; see [`DeltaTable::merge`]. For each row, the first clause that applies is used.
#[derive(Clone, Debug)]
#[must_use = "nothing changes until `execute`"]
pub struct Merge {
    table: DeltaTable,
    source: DataFrame,
    on: Expr,
    clauses: Vec<Clause>,
}

impl DeltaTable {
    /// Starts a merge of `source` into the table. Its conditions and values are SQL, in which the table is `target`
    /// and the frame is `source`: `"target.id = source.id"`.
    pub fn merge(&self, source: &DataFrame, on: &str) -> Merge {
        Merge { table: self.clone(), source: source.cache(), on: expr(on), clauses: vec![] }
    }
}

impl Merge {
    fn clause(mut self, action: Action, condition: Option<&str>, values: Option<&[(&str, &str)]>) -> Self {
        let values = values.map(|values| values.iter().map(|&(name, value)| (name.into(), expr(value))).collect());
        self.clauses.push(Clause { action, condition: condition.map(expr), values });
        self
    }

    /// Sets these columns in a row that the source matches.
    pub fn when_matched_update(self, condition: Option<&str>, values: &[(&str, &str)]) -> Self {
        self.clause(Action::Update, condition, Some(values))
    }

    /// Sets every column of a row that the source matches to the source's.
    pub fn when_matched_update_all(self, condition: Option<&str>) -> Self {
        self.clause(Action::Update, condition, None)
    }

    /// Removes a row that the source matches.
    pub fn when_matched_delete(self, condition: Option<&str>) -> Self {
        self.clause(Action::Delete, condition, Some(&[]))
    }

    /// Adds a row with these values, and otherwise nulls, for a row of the source that matches none.
    pub fn when_not_matched_insert(self, condition: Option<&str>, values: &[(&str, &str)]) -> Self {
        self.clause(Action::Insert, condition, Some(values))
    }

    /// Adds each row of the source that matches none.
    pub fn when_not_matched_insert_all(self, condition: Option<&str>) -> Self {
        self.clause(Action::Insert, condition, None)
    }

    /// Removes a row of the table that the source does not match.
    pub fn when_not_matched_by_source_delete(self, condition: Option<&str>) -> Self {
        self.clause(Action::DeleteUnmatched, condition, Some(&[]))
    }

    /// Changes the table. It is an error if two rows of the source would change one of the table.
    pub fn execute(&self) -> Result<Changes> {
        if self.clauses.is_empty() {
            return Err(Error::parameter("a merge needs at least one clause, such as when_matched_update_all"));
        }
        self.table.with_latest(|table| {
            let session = &self.table.session;
            let (ours, theirs) = (stored_schema(&self.source.schema()), columns_of(&table)?);
            let side = |name: &str, schema: &Schema| DFSchema::try_from_qualified_schema(name, schema).engine();
            let scope = Scope(session, side("target", &theirs)?.join(&side("source", &ours)?).engine()?);
            let state = log::state(session);
            let source = datafusion::prelude::DataFrame::new(state.clone(), write::plan(&self.source, ours.clone())?);
            let mut merge =
                table.merge(source, scope.condition(&self.on)?).with_target_alias("target").with_source_alias("source");
            for clause in &self.clauses {
                merge = clause.add_to(merge, &scope, [&theirs, &ours])?;
            }
            let (table, done) = wait(merge.with_session_state(Arc::new(state)).into_future())?;
            let (inserted, updated) = (done.num_target_rows_inserted, done.num_target_rows_updated);
            Ok(Changes { inserted, updated, deleted: done.num_target_rows_deleted, ..Changes::of(&table) })
        })
    }
}

impl Clause {
    fn add_to(&self, merge: MergeBuilder, scope: &Scope, [table, source]: [&Schema; 2]) -> Result<MergeBuilder> {
        let from_source = |name: &String| {
            schema::find(source, name).map_err(|error| error.context("in the source"))?;
            Ok((name.clone(), expr(format!("source.`{}`", name.replace('`', "``")))))
        };
        let all = || table.fields().iter().map(|field| from_source(field.name())).collect::<Result<Vec<_>>>();
        let values = scope.assignments(table, &self.values.clone().map_or_else(all, Ok)?)?.into_iter();
        let only = self.condition.as_ref().map(|condition| scope.condition(condition)).transpose()?.into_iter();
        match self.action {
            Action::Update => merge.when_matched_update(|update| {
                values.fold(only.fold(update, UpdateBuilder::predicate), |update, (name, value)| {
                    update.update(name, value)
                })
            }),
            Action::Insert => merge.when_not_matched_insert(|insert| {
                values
                    .fold(only.fold(insert, InsertBuilder::predicate), |insert, (name, value)| insert.set(name, value))
            }),
            Action::Delete => {
                merge.when_matched_delete(|delete| only.fold(delete, |delete, only| delete.predicate(only)))
            }
            Action::DeleteUnmatched => merge
                .when_not_matched_by_source_delete(|delete| only.fold(delete, |delete, only| delete.predicate(only))),
        }
        .map_err(explain)
    }
}
