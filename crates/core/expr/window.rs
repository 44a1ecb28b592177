//! Window functions.

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::functions_window::expr_fn as ranking;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{self as df, WindowFrame, WindowFrameBound, WindowFrameUnits};
use tindra_model::{Error, Result};

use super::Expr;
use crate::plan::EngineResult;

/// The rows that a window function sees; see [`Expr::over`].
///
/// Without an order that is the whole partition. With one, it is by default the rows up to the current one and its ties.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Window {
    partition: Vec<Expr>,
    order: Vec<Expr>,
    rows: Option<(i64, i64)>,
}

impl Window {
    /// As a bound of [`Self::rows_between`]: the partition's first row.
    pub const UNBOUNDED_PRECEDING: i64 = i64::MIN;
    /// As a bound of [`Self::rows_between`]: the partition's last row.
    pub const UNBOUNDED_FOLLOWING: i64 = i64::MAX;

    /// All rows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only the rows that share these values with the current one.
    pub fn partition_by<E: Into<Expr>>(self, keys: impl IntoIterator<Item = E>) -> Self {
        Self { partition: keys.into_iter().map(Into::into).collect(), ..self }
    }

    /// In this order.
    pub fn order_by<E: Into<Expr>>(self, keys: impl IntoIterator<Item = E>) -> Self {
        Self { order: keys.into_iter().map(Into::into).collect(), ..self }
    }

    /// Only the rows from `start` to `end`, both included, where 0 is the current row and -1 the one before.
    pub fn rows_between(self, start: i64, end: i64) -> Self {
        Self { rows: Some((start, end)), ..self }
    }

    fn frame(&self) -> Result<WindowFrame> {
        let bound = |offset: i64| {
            let is_bounded = offset != Self::UNBOUNDED_PRECEDING && offset != Self::UNBOUNDED_FOLLOWING;
            let rows = ScalarValue::UInt64(is_bounded.then(|| offset.unsigned_abs()));
            match offset {
                ..0 => WindowFrameBound::Preceding(rows),
                0 => WindowFrameBound::CurrentRow,
                1.. => WindowFrameBound::Following(rows),
            }
        };
        match self.rows {
            None => Ok(WindowFrame::new((!self.order.is_empty()).then_some(false))),
            Some((start, end))
                if start <= end && start < Self::UNBOUNDED_FOLLOWING && end > Self::UNBOUNDED_PRECEDING =>
            {
                Ok(WindowFrame::new_bounds(WindowFrameUnits::Rows, bound(start), bound(end)))
            }
            Some((start, end)) => {
                Err(Error::parameter(format!("no rows lie between {start} and {end}; give the earlier bound first")))
            }
        }
    }
}

impl Expr {
    /// Computes this aggregate or window function for each row, over the rows of `window`.
    pub fn over(self, window: &Window) -> Self {
        let (window, shown) = (window.clone(), self.to_string());
        self.map(format!("{shown} OVER (...)"), move |value, scope| {
            let partition = window.partition.iter().map(|key| key.resolve(scope)).collect::<Result<Vec<_>>>()?;
            let (order, frame) =
                (window.order.iter().map(|key| key.resolve_order(scope)).collect::<Result<Vec<_>>>()?, window.frame()?);
            let place = |node: df::Expr| {
                let mut call = match node {
                    df::Expr::WindowFunction(call) => *call,
                    df::Expr::AggregateFunction(aggregate) => {
                        let mut call = WindowFunction::new(aggregate.func, aggregate.params.args);
                        (call.params.distinct, call.params.filter) =
                            (aggregate.params.distinct, aggregate.params.filter);
                        call
                    }
                    other => return Ok(Transformed::no(other)),
                };
                (call.params.partition_by, call.params.order_by, call.params.window_frame) =
                    (partition.clone(), order.clone(), frame.clone());
                Ok(Transformed::yes(call.into()))
            };
            let placed = value.transform_up(place).engine()?;
            placed
                .transformed
                .then_some(placed.data)
                .ok_or_else(|| Error::schema(format!("{shown} is neither an aggregate nor a window function")))
        })
    }
}

macro_rules! ranks {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name() -> Expr {
            Expr::new(concat!(stringify!($name), "()").into(), |_| Ok(df::cast(ranking::$name(), arrow::datatypes::DataType::Int64)))
        }
    )*};
}

ranks! {
    /// The row's number in its window, from 1.
    row_number;
    /// The row's rank in its window, from 1, with gaps after ties.
    rank;
    /// The row's rank in its window, from 1, without gaps.
    dense_rank;
}

/// The value `offset` rows earlier in the window, or null.
pub fn lag(column: impl Into<Expr>, offset: i64) -> Expr {
    let column = column.into();
    column.clone().map(format!("lag({column}, {offset})"), move |value, _| Ok(ranking::lag(value, Some(offset), None)))
}

/// The value `offset` rows later in the window, or null.
pub fn lead(column: impl Into<Expr>, offset: i64) -> Expr {
    let column = column.into();
    column
        .clone()
        .map(format!("lead({column}, {offset})"), move |value, _| Ok(ranking::lead(value, Some(offset), None)))
}
