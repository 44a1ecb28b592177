//! Aggregates, for [`GroupedData::agg`](crate::GroupedData::agg). All but [`count_rows`] ignore nulls.

use datafusion::functions_aggregate::expr_fn as df;

use super::{Expr, lit};

macro_rules! aggregates {
    ($($(#[$doc:meta])* $function:ident,)*) => {$(
        $(#[$doc])*
        pub fn $function(column: impl Into<Expr>) -> Expr {
            let column = column.into();
            let name = format!("{}({column})", stringify!($function));
            column.map(name, |value, _| Ok(df::$function(value)))
        }
    )*};
}

aggregates! {
    /// The mean.
    avg,
    /// The number of values.
    count,
    /// The number of different values.
    count_distinct,
    /// The largest value.
    max,
    /// The smallest value.
    min,
    /// The sample standard deviation.
    stddev,
    /// The sum. Integer overflow is an error.
    sum,
}

/// The number of rows, in a column named `count`.
pub fn count_rows() -> Expr {
    count(lit(1)).alias("count")
}
