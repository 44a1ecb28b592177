//! A table's history, and changes to its rows.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, TimestampMillisecondArray};
use arrow::datatypes::{DataType, Schema, SchemaRef, TimeUnit};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema};
use datafusion::functions::math::expr_fn::nanvl;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{self as df, ColumnarValue, ExprSchemable, Volatility, create_udf};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use deltalake_core::kernel::CommitInfo;
use tindra_core::connect::{EngineResult, external, resolve};
use tindra_core::expr::{Condition, Expr};
use tindra_core::{DataFrame, Format, Session, column};
use tindra_model::{Error, Result, schema};

use super::at;
use super::log::{self, explain, until_committed, wait};
use crate::fit::{fitted, stored_field, suits};

/// A Delta table at a path. Each method works on its latest version, and each change is one new version.
#[derive(Clone, Debug)]
pub struct DeltaTable {
    pub(super) session: Session,
    path: PathBuf,
}

/// What a change did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Changes {
    /// The table's version afterwards.
    pub version: u64,
    /// Rows added.
    pub inserted: usize,
    /// Rows changed.
    pub updated: usize,
    /// Rows removed, less those of whole files whose writer recorded no count.
    pub deleted: usize,
}

impl Changes {
    pub(super) fn of(table: &deltalake_core::DeltaTable) -> Self {
        Self { version: table.version().unwrap_or_default(), ..Self::default() }
    }
}

/// The columns that expressions may use.
pub(super) struct Scope<'a>(pub &'a Session, pub DFSchema);

impl Scope<'_> {
    fn value(&self, value: &Expr) -> Result<df::Expr> {
        let simplifier = ExprSimplifier::new(SimplifyContext::builder().with_schema(self.1.clone().into()).build());
        simplifier.coerce(resolve(self.0, &self.1, value)?, &self.1).engine()
    }

    pub(super) fn condition(&self, condition: &Expr) -> Result<df::Expr> {
        let value = self.value(condition)?;
        // Statistics leave out NaN, so they must not decide which files are passed over. This call changes no value.
        let hide_float = |part: df::Expr| {
            let is_float = part.try_as_col().is_some() && part.get_type(&self.1)?.is_floating();
            Ok(if is_float { Transformed::yes(nanvl(part.clone(), part)) } else { Transformed::no(part) })
        };
        match value.get_type(&self.1).engine()? {
            DataType::Boolean => Ok(value.transform_up(hide_float).engine()?.data),
            other => Err(Error::schema(format!("the condition {condition} is {other}, not true or false"))),
        }
    }

    pub(super) fn assignments(&self, table: &Schema, values: &[(String, Expr)]) -> Result<Vec<(Column, df::Expr)>> {
        let assign = |(name, value): &(String, Expr)| {
            let name = name.strip_prefix("target.").filter(|_| table.index_of(name).is_err()).unwrap_or(name);
            let (field, value) = (stored_field(schema::find(table, name)?), self.value(value)?);
            let (found, to) = (value.get_type(&self.1).engine()?, field.data_type().clone());
            // As in SQL, a constant in quotes may be a date or a time.
            let is_spelt = to.is_temporal() && value.as_literal().is_some() && schema::is_text(&found);
            let value =
                if is_spelt { df::cast(value, DataType::Timestamp(TimeUnit::Microsecond, None)) } else { value };
            if !is_spelt && !suits(&found, &to) {
                return Err(Error::schema(format!("column {name:?} is {to}, but its new value is {found}; cast that")));
            }
            let (found, wanted) = (value.get_type(&self.1).engine()?, Arc::new(Schema::new(vec![field])));
            let fit = move |values: &[ColumnarValue]| {
                let batch =
                    RecordBatch::try_from_iter([("value", ColumnarValue::values_to_arrays(values)?.remove(0))])?;
                Ok(fitted(&batch, &wanted).map_err(external)?.column(0).clone().into())
            };
            Ok((
                Column::new_unqualified(name),
                create_udf("fitted", vec![found], to, Volatility::Immutable, Arc::new(fit)).call(vec![value]),
            ))
        };
        values.iter().map(assign).collect()
    }
}

pub(super) fn columns_of(table: &deltalake_core::DeltaTable) -> Result<SchemaRef> {
    Ok(table.snapshot().map_err(explain)?.snapshot().arrow_schema())
}

impl DeltaTable {
    /// The table at a path, which must be one.
    pub fn open(session: &Session, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        at(path, log::existing(path)).map(|_| Self { session: session.clone(), path: path.into() })
    }

    /// The rows of the latest version.
    pub fn to_frame(&self) -> Result<DataFrame> {
        self.session.read().format(Format::Delta).load(&self.path)
    }

    /// The latest version.
    pub fn version(&self) -> Result<u64> {
        self.with_latest(|table| Ok(Changes::of(&table).version))
    }

    /// A row for each version that is still in the log, latest first: its `version`, `timestamp` and `operation`, and
    /// the operation's `parameters` and `metrics` as JSON.
    pub fn history(&self) -> Result<DataFrame> {
        let (versions, commits): (Vec<u64>, Vec<CommitInfo>) =
            self.with_latest(|table| log::commits(&table, usize::MAX))?.into_iter().unzip();
        let times = TimestampMillisecondArray::from_iter(
            commits.iter().map(|info| info.in_commit_timestamp.or(info.timestamp)),
        );
        let parameters = |info: &CommitInfo| Some(serde_json::json!(info.operation_parameters.as_ref()?).to_string());
        self.session.from_columns([
            ("version", column(versions.iter().map(|&version| version as i64))),
            ("timestamp", Arc::new(times.with_timezone("UTC")) as ArrayRef),
            ("operation", column(commits.iter().map(|info| info.operation.clone()))),
            ("parameters", column(commits.iter().map(parameters))),
            ("metrics", column(commits.iter().map(|info| info.info.get("operationMetrics").map(ToString::to_string)))),
        ])
    }

    /// Removes the rows for which the condition is true.
    pub fn delete(&self, condition: impl Condition) -> Result<Changes> {
        let condition = condition.into_condition();
        self.with_latest(|table| {
            let predicate = self.scope(&table)?.condition(&condition)?;
            let delete =
                table.delete().with_predicate(predicate).with_session_state(Arc::new(log::state(&self.session)));
            let (table, metrics) = wait(delete.into_future())?;
            Ok(Changes { deleted: metrics.num_deleted_rows.unwrap_or_default(), ..Changes::of(&table) })
        })
    }

    /// Sets columns in the rows for which the condition is true. Each value is computed from the row as it was.
    pub fn update<S: Into<String>>(
        &self,
        condition: impl Condition,
        values: impl IntoIterator<Item = (S, Expr)>,
    ) -> Result<Changes> {
        let (condition, values) =
            (condition.into_condition(), Vec::from_iter(values.into_iter().map(|(name, value)| (name.into(), value))));
        if values.is_empty() {
            return Err(Error::parameter("an update needs at least one column to set"));
        }
        self.with_latest(|table| {
            let scope = self.scope(&table)?;
            let values = scope.assignments(&*columns_of(&table)?, &values)?;
            let update = table.update().with_predicate(scope.condition(&condition)?);
            let update = values.into_iter().fold(update, |update, (name, value)| update.with_update(name, value));
            let (table, metrics) = wait(update.with_session_state(Arc::new(log::state(&self.session))).into_future())?;
            Ok(Changes { updated: metrics.num_updated_rows, ..Changes::of(&table) })
        })
    }

    fn scope(&self, table: &deltalake_core::DeltaTable) -> Result<Scope<'_>> {
        Ok(Scope(&self.session, columns_of(table)?.try_into().engine()?))
    }

    pub(super) fn with_latest<T>(&self, work: impl Fn(deltalake_core::DeltaTable) -> Result<T>) -> Result<T> {
        at(&self.path, until_committed(|| work(log::existing(&self.path)?)))
    }
}
