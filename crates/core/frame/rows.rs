//! Transformations that choose or arrange rows.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::functions::math::expr_fn::isnan;
use datafusion::logical_expr::{self as df, ExprSchemable};
use tindra_model::{Error, Result};

use super::DataFrame;
use crate::expr::{Condition, Expr};
use crate::plan::{EngineResult, PositionedSource};

impl DataFrame {
    /// The rows for which `condition`, an expression or SQL text, is true.
    pub fn filter(&self, condition: impl Condition) -> Result<Self> {
        let condition = condition.into_condition();
        let resolved = condition.resolve(self.scope())?;
        match resolved.get_type(self.scope().schema).engine()? {
            DataType::Boolean | DataType::Null => self.extend(|plan| plan.filter(resolved)),
            other => Err(Error::schema(format!("the condition {condition} must be true or false, but is {other}"))),
        }
    }

    /// The rows that have no null or NaN.
    pub fn drop_nulls(&self) -> Result<Self> {
        self.drop_nulls_in(self.columns())
    }

    /// The rows that have no null or NaN in these columns.
    pub fn drop_nulls_in<S: AsRef<str>>(&self, columns: impl IntoIterator<Item = S>) -> Result<Self> {
        let present = |name: S| {
            let column = self.scope().column(name.as_ref())?;
            let floating = column.get_type(self.scope().schema).engine()?.is_floating();
            Ok(if floating { df::not(isnan(column)) } else { column.is_not_null() })
        };
        match df::utils::conjunction(columns.into_iter().map(present).collect::<Result<Vec<_>>>()?) {
            Some(all) => self.extend(|plan| plan.filter(all)),
            None => Ok(self.clone()),
        }
    }

    /// Sorts by the given columns or expressions; see [`Expr::desc`]. The order of ties is not defined.
    pub fn sort<E: Into<Expr>>(&self, keys: impl IntoIterator<Item = E>) -> Result<Self> {
        let keys = keys.into_iter().map(|key| key.into().resolve_order(self.scope())).collect::<Result<Vec<_>>>()?;
        if keys.is_empty() {
            return Err(Error::parameter("sort needs at least one column"));
        }
        self.extend(|plan| plan.sort(keys))
    }

    /// The first `rows` rows.
    pub fn limit(&self, rows: usize) -> Result<Self> {
        self.extend(|plan| plan.limit(0, Some(rows.min(i64::MAX as usize))))
    }

    /// Adds a column that numbers the rows from 0, the same way in every action and every run.
    pub fn with_row_index(&self, name: &str) -> Result<Self> {
        Self::scan(&self.session, Arc::new(PositionedSource::new(self.stable().plan, name)?))
    }
}
