//! Aggregation.

use arrow::datatypes::DataType;
use datafusion::logical_expr::utils::find_aggregate_exprs;
use datafusion::logical_expr::{self as df, LogicalPlanBuilder};
use tindra_model::{Error, Result};

use super::DataFrame;
use crate::expr::{Expr, Operand, col, count_rows, when};
use crate::plan::EngineResult;
use crate::plan::arithmetic::check_sums;
use crate::plan::time_window::spread_windows;

/// The most values that a pivot finds by itself.
const MAX_PIVOT_VALUES: usize = 1000;

/// Rows grouped by [`DataFrame::group_by`].
#[derive(Clone, Debug)]
#[must_use]
pub struct GroupedData {
    frame: DataFrame,
    keys: Vec<Expr>,
    pivot: Option<Pivot>,
}

#[derive(Clone, Debug)]
struct Pivot {
    column: String,
    values: Option<Vec<Expr>>,
}

impl DataFrame {
    /// Groups the rows by the given columns or expressions. Null is a key like any other.
    pub fn group_by<E: Into<Expr>>(&self, keys: impl IntoIterator<Item = E>) -> GroupedData {
        GroupedData { frame: self.clone(), keys: keys.into_iter().map(Into::into).collect(), pivot: None }
    }

    /// One row for each key, with `outputs`, which may be expressions over aggregates.
    pub(super) fn aggregate(&self, keys: Vec<df::Expr>, outputs: Vec<df::Expr>) -> Result<Self> {
        if let Some(output) = outputs.iter().find(|output| find_aggregate_exprs([*output]).is_empty()) {
            let name = output.qualified_name().1;
            return Err(Error::schema(format!(
                "{name:?} is not an aggregate; group by it, or use one such as max or sum"
            )));
        }
        let (key_count, aggregates) = (keys.len(), find_aggregate_exprs(&outputs));
        let grouped =
            LogicalPlanBuilder::new_from_arc(self.plan.logical.clone()).aggregate(keys, aggregates).engine()?;
        let keys = grouped.schema().columns().into_iter().take(key_count).map(df::Expr::Column).collect::<Vec<_>>();
        Self::new(
            &self.session,
            grouped
                .project(keys.into_iter().chain(outputs))
                .and_then(LogicalPlanBuilder::build)
                .and_then(spread_windows)
                .and_then(check_sums)
                .engine()?,
        )
    }
}

impl GroupedData {
    /// One row for each group: its keys, then the aggregates.
    pub fn agg(&self, aggregates: impl IntoIterator<Item = Expr>) -> Result<DataFrame> {
        let mut aggregates: Vec<Expr> = aggregates.into_iter().collect();
        if let Some(pivot) = &self.pivot {
            aggregates = pivot.spread(&self.frame, &aggregates)?;
        }
        self.frame.aggregate(self.frame.resolve_all(self.keys.clone())?, self.frame.resolve_all(aggregates)?)
    }

    /// Gives each value of `column` its own copy of the aggregates, named after it. A group without that value has
    /// null there, also for a count. Finding the values reads the column; [`Self::pivot_on`] does not.
    pub fn pivot(self, column: &str) -> Self {
        Self { pivot: Some(Pivot { column: column.into(), values: None }), ..self }
    }

    /// [`Self::pivot`] for only these values, in this order.
    pub fn pivot_on<T: Operand>(self, column: &str, values: impl IntoIterator<Item = T>) -> Self {
        Self {
            pivot: Some(Pivot {
                column: column.into(),
                values: Some(values.into_iter().map(T::into_operand).collect()),
            }),
            ..self
        }
    }

    /// One row for each group: its keys, then its size as `count`.
    pub fn count(&self) -> Result<DataFrame> {
        self.agg([count_rows()])
    }
}

impl Pivot {
    /// Each value's name, and the condition that a row has it.
    fn cases(&self, frame: &DataFrame) -> Result<Vec<(String, Expr)>> {
        let column = || col(&self.column);
        if let Some(values) = &self.values {
            return Ok(values.iter().map(|value| (value.to_string(), column().eq(value.clone()))).collect());
        }
        let found = frame.select([column()])?.distinct()?.sort([column()])?.limit(MAX_PIVOT_VALUES + 1)?;
        let texts = found.values::<Option<String>>(&self.column)?;
        if texts.len() > MAX_PIVOT_VALUES {
            return Err(Error::data(format!(
                "column {:?} has over {MAX_PIVOT_VALUES} values to pivot on; list some with pivot_on",
                self.column
            )));
        }
        let case = |text: Option<String>| match text {
            Some(text) => (text.clone(), column().cast(DataType::Utf8).eq(text)),
            None => ("null".into(), column().is_null()),
        };
        Ok(texts.into_iter().map(case).collect())
    }

    fn spread(&self, frame: &DataFrame, aggregates: &[Expr]) -> Result<Vec<Expr>> {
        let mut spread = vec![];
        for (value, condition) in self.cases(frame)? {
            for aggregate in aggregates {
                let name = if aggregates.len() == 1 { value.clone() } else { format!("{value}_{aggregate}") };
                let is_present = count_rows().filter(condition.clone()).gt(0);
                spread.push(when(is_present, aggregate.clone().filter(condition.clone())).end().alias(name));
            }
        }
        Ok(spread)
    }
}
