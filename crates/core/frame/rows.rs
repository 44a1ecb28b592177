//! Transformations that choose or arrange rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::datatypes::{DataType, Int64Type};
use datafusion::functions::math::expr_fn::isnan;
use datafusion::logical_expr::{self as df, ExprSchemable};
use tindra_kernels::random::{Purpose, Stream};
use tindra_model::{Error, Result, Step};

use super::DataFrame;
use crate::expr::Expr;
use crate::plan::{EngineResult, PositionedSource};

impl DataFrame {
    /// The rows for which `condition` is true. For SQL text, use [`expr`](crate::expr::expr).
    pub fn filter(&self, condition: Expr) -> Result<Self> {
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

    /// Divides the rows at random, in about these proportions. Every row is in exactly one part, and
    /// the same rows and seed give the same parts however they are partitioned.
    pub fn random_split<const N: usize>(&self, weights: [f64; N], seed: u64) -> Result<[Self; N]> {
        let total: f64 = weights.iter().sum();
        if !(total > 0.0 && total.is_finite()) || weights.iter().any(|&weight| weight < 0.0) {
            return Err(Error::parameter(format!(
                "the weights of a split must be 0 or more and not all 0, but are {weights:?}"
            )));
        }
        let (draws, index) = (Stream::new(seed, Purpose::Split), self.unused_name("row"));
        let numbered = self.with_row_index(&index)?;
        let edge = |parts: usize| weights[..parts].iter().sum::<f64>() / total;
        let part = |part: usize| {
            let share = edge(part)..edge(part + 1);
            let chosen = move |inputs: &[ArrayRef]| {
                let rows = inputs[0].as_primitive::<Int64Type>();
                Ok(Arc::new(BooleanArray::from_unary(rows, |row| share.contains(&draws.unit(row as u64)))) as ArrayRef)
            };
            numbered.apply("random_split", Step::filter(vec![index.clone()], chosen))?.drop([&index])
        };
        let parts = (0..N).map(part).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|part| parts[part].clone()))
    }
}
