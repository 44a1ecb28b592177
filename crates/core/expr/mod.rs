//! Column expressions. Names are literal: `col("Petal.Width")` is the column of exactly that name.

mod aggregate;
mod functions;
mod operators;
mod window;

use std::fmt;
use std::sync::Arc;

pub use aggregate::{avg, count, count_distinct, count_rows, max, min, stddev, sum};
use arrow::datatypes::DataType;
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::logical_expr::{self as df, ExprSchemable};
pub use functions::*;
use tindra_model::{Result, schema};
pub use window::{Window, dense_rank, lag, lead, rank, row_number};

use crate::engine::Engine;
use crate::plan::{EngineResult, seconds, sql};

/// The columns that an expression may use.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub engine: &'a Engine,
    pub schema: &'a DFSchema,
}

impl Scope<'_> {
    pub fn column(self, name: &str) -> Result<df::Expr> {
        let found = self.schema.iter().find(|(_, field)| field.name() == name);
        found.map(|column| Column::from(column).into()).ok_or_else(|| schema::missing(self.schema.as_arrow(), name))
    }
}

type Resolve = Arc<dyn Fn(Scope) -> Result<df::Expr> + Send + Sync>;

/// A value computed from the columns of a frame. It is checked when a frame takes it.
///
/// `+`, `-`, `*`, `/`, `%`, `&`, `|` and `!` work on expressions. As in Spark, `/` gives a double, and
/// division by zero and integer overflow are errors.
#[derive(Clone)]
#[must_use]
pub struct Expr {
    /// The name of the resulting column.
    name: String,
    resolve: Resolve,
    descending: bool,
    /// By default nulls sort lowest.
    nulls_first: Option<bool>,
}

/// The column of exactly this name.
pub fn col(name: impl Into<String>) -> Expr {
    let name = name.into();
    Expr::new(name.clone(), move |scope| scope.column(&name))
}

/// A constant.
pub fn lit(value: impl Literal) -> Expr {
    value.into_expr()
}

/// An expression in SQL, such as `"price / area AS rate"`.
pub fn expr(text: impl Into<String>) -> Expr {
    let text = text.into();
    Expr::new(text.clone(), move |scope| sql::expression(scope.engine, scope.schema, &text))
}

/// A Rust value that can be a constant.
pub trait Literal {
    /// The constant.
    fn into_expr(self) -> Expr;
}

macro_rules! literals {
    ($($type:ty),*) => {$(
        impl Literal for $type {
            fn into_expr(self) -> Expr {
                let value = ScalarValue::from(self);
                Expr::new(value.to_string(), move |_| Ok(df::lit(value.clone())))
            }
        }
    )*};
}

literals!(bool, i32, i64, f64, &str, String);

/// What stands beside an operator: an expression, or a Rust value as a constant.
pub trait Operand {
    /// The expression.
    fn into_operand(self) -> Expr;
}

impl Operand for Expr {
    fn into_operand(self) -> Expr {
        self
    }
}

impl<T: Literal> Operand for T {
    fn into_operand(self) -> Expr {
        lit(self)
    }
}

/// What chooses rows: an expression, or SQL text.
pub trait Condition {
    /// The expression.
    fn into_condition(self) -> Expr;
}

impl Condition for Expr {
    fn into_condition(self) -> Expr {
        self
    }
}

impl Condition for &str {
    fn into_condition(self) -> Expr {
        expr(self)
    }
}

/// Where a frame expects a column, text is its name.
impl From<&str> for Expr {
    fn from(name: &str) -> Self {
        col(name)
    }
}

impl From<&String> for Expr {
    fn from(name: &String) -> Self {
        col(name)
    }
}

impl From<String> for Expr {
    fn from(name: String) -> Self {
        col(name)
    }
}

impl Expr {
    fn new(name: String, resolve: impl Fn(Scope) -> Result<df::Expr> + Send + Sync + 'static) -> Self {
        Self { name, resolve: Arc::new(resolve), descending: false, nulls_first: None }
    }

    /// An expression built on this one.
    fn map(self, name: String, build: impl Fn(df::Expr, Scope) -> Result<df::Expr> + Send + Sync + 'static) -> Self {
        Self::new(name, move |scope| build(self.resolve(scope)?, scope))
    }

    /// The value, without any alias.
    pub(crate) fn resolve(&self, scope: Scope) -> Result<df::Expr> {
        Ok(self.resolve_named(scope)?.1)
    }

    /// The name of the resulting column, and the value.
    pub(crate) fn resolve_named(&self, scope: Scope) -> Result<(String, df::Expr)> {
        Ok(match (self.resolve)(scope)? {
            df::Expr::Alias(alias) => (alias.name, *alias.expr),
            value => (self.name.clone(), value),
        })
    }

    pub(crate) fn resolve_order(&self, scope: Scope) -> Result<df::SortExpr> {
        Ok(self.resolve(scope)?.sort(!self.descending, self.nulls_first.unwrap_or(!self.descending)))
    }

    /// Names the resulting column.
    pub fn alias(self, name: impl Into<String>) -> Self {
        self.map(name.into(), |value, _| Ok(value))
    }

    /// Converts to another type. A value that does not convert is an error.
    pub fn cast(self, to: DataType) -> Self {
        let name = self.name.clone();
        self.map(name, move |value, scope| {
            let value = if to.is_numeric() { seconds::function().call(vec![value]) } else { value };
            value.cast_to(&to, scope.schema).engine()
        })
    }

    /// One field of a struct, under that field's name.
    pub fn get_field(self, name: &str) -> Self {
        let field = name.to_owned();
        self.map(field.clone(), move |value, _| {
            Ok(datafusion::functions::core::expr_fn::get_field(value, field.as_str()))
        })
    }

    /// Whether the value is null.
    pub fn is_null(self) -> Self {
        let name = format!("({self} IS NULL)");
        self.map(name, |value, _| Ok(value.is_null()))
    }

    /// Whether the value is not null.
    pub fn is_not_null(self) -> Self {
        let name = format!("({self} IS NOT NULL)");
        self.map(name, |value, _| Ok(value.is_not_null()))
    }

    /// In a sort: smallest first, after any nulls.
    pub fn asc(self) -> Self {
        Self { descending: false, ..self }
    }

    /// In a sort: largest first, before any nulls.
    pub fn desc(self) -> Self {
        Self { descending: true, ..self }
    }

    /// In a sort: nulls before all values.
    pub fn nulls_first(self) -> Self {
        Self { nulls_first: Some(true), ..self }
    }

    /// In a sort: nulls after all values.
    pub fn nulls_last(self) -> Self {
        Self { nulls_first: Some(false), ..self }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
