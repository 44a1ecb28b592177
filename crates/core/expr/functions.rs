//! Functions of values, with the meaning that they have in [SQL](super::expr).

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{Field, Schema};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{self as df, ExprSchemable};
use tindra_model::{Error, Result};

use super::{Expr, Operand};
use crate::Cell;
use crate::plan::{EngineResult, call, sql, time_window};

/// The SQL expression `text`, in which the column `_0` stands for the first argument, `_1` for the next, and so on.
pub(crate) fn in_sql(name: String, text: String, arguments: Vec<Expr>) -> Expr {
    Expr::new(name, move |scope| {
        let arguments = arguments.iter().map(|argument| argument.resolve(scope)).collect::<Result<Vec<_>>>()?;
        let field = |(index, argument): (usize, &df::Expr)| {
            Ok(Field::new(format!("_{index}"), argument.get_type(scope.schema)?, true))
        };
        let fields =
            arguments.iter().enumerate().map(field).collect::<datafusion::common::Result<Vec<_>>>().engine()?;
        let stand_ins = DFSchema::try_from(Schema::new(fields)).engine()?;
        let substitute = |node: df::Expr| match node.try_as_col() {
            Some(column) => Ok(Transformed::yes(arguments[stand_ins.index_of_column(column)?].clone())),
            None => Ok(Transformed::no(node)),
        };
        Ok(sql::expression(scope.engine, &stand_ins, &text)?.transform_up(substitute).engine()?.data)
    })
}

/// A constant as SQL.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}

/// A struct with a field for each column, under its name.
pub fn named_struct<E: Into<Expr>>(fields: impl IntoIterator<Item = E>) -> Expr {
    let fields: Vec<Expr> = fields.into_iter().map(Into::into).collect();
    let shown = format!("struct({})", fields.iter().map(Expr::to_string).collect::<Vec<_>>().join(", "));
    Expr::new(shown, move |scope| {
        let pair = |field: &Expr| field.resolve_named(scope).map(|(name, value)| [df::lit(name), value]);
        Ok(datafusion::functions::core::expr_fn::named_struct(
            fields.iter().map(pair).collect::<Result<Vec<_>>>()?.concat(),
        ))
    })
}

/// Calls any SQL function by name, such as `function("levenshtein", [col("a"), lit("b")])`.
pub fn function(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    with_constants(name, arguments.into_iter().collect(), vec![])
}

/// A call whose last arguments are SQL constants.
fn with_constants(name: &str, arguments: Vec<Expr>, constants: Vec<String>) -> Expr {
    let listed = |first: Vec<String>| format!("{name}({})", [first, constants.clone()].concat().join(", "));
    let shown = listed(arguments.iter().map(Expr::to_string).collect());
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        let error = Error::parameter(format!("{name:?} is not the name of a function"));
        return Expr::new(shown, move |_| Err(error.clone()));
    }
    in_sql(shown, listed((0..arguments.len()).map(|index| format!("_{index}")).collect()), arguments)
}

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident($($operand:ident),*);)*) => {$(
        $(#[$doc])*
        pub fn $name(column: impl Into<Expr> $(, $operand: impl Operand)*) -> Expr {
            function(stringify!($name), [column.into() $(, $operand.into_operand())*])
        }
    )*};
}

functions! {
    /// The absolute value.
    abs();
    /// The next whole number up.
    ceil();
    /// The next whole number down.
    floor();
    /// Rounds to `digits` places, halves away from zero.
    round(digits);
    /// The square root.
    sqrt();
    /// e to this power.
    exp();
    /// The natural logarithm; null unless the value is above 0.
    log();
    /// The decimal logarithm; null unless the value is above 0.
    log10();
    /// The natural logarithm of 1 more than the value; null unless that is above 0.
    log1p();
    /// The value to a power.
    pow(exponent);
    /// Whether the value is NaN.
    isnan();

    /// The text in lower case.
    lower();
    /// The text in upper case.
    upper();
    /// The text without spaces at either end.
    trim();
    /// The number of characters.
    length();
    /// `length` characters from `position`, which counts from 1, or back from -1.
    substring(position, length);
    /// Whether the text has `part` in it.
    contains(part);
    /// Whether the text starts with `prefix`.
    startswith(prefix);
    /// Whether the text ends with `suffix`.
    endswith(suffix);
    /// The text with every match replaced.
    regexp_replace(pattern, replacement);
    /// A group of the first match, or empty text.
    regexp_extract(pattern, group);

    /// The year of a date.
    year();
    /// The quarter of a date, from 1.
    quarter();
    /// The month of a date, from 1.
    month();
    /// The day of the month, from 1.
    dayofmonth();
    /// The day of the week, from 1 for Sunday.
    dayofweek();
    /// The hour of a timestamp.
    hour();
    /// The date some days later.
    date_add(days);
    /// The date some months later.
    add_months(months);
    /// The days from `start` to the date.
    datediff(start);

    /// The number of items in a list.
    size();
    /// The exact median, as an aggregate.
    median();
    /// The sample variance, as an aggregate.
    variance();
    /// The values as a list, as an aggregate.
    collect_list();
}

macro_rules! of_many {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name<E: Into<Expr>>(columns: impl IntoIterator<Item = E>) -> Expr {
            function(stringify!($name), columns.into_iter().map(Into::into))
        }
    )*};
}

of_many! {
    /// The first value that is not null.
    coalesce;
    /// The texts end to end; null if any is.
    concat;
    /// The largest value, ignoring nulls.
    greatest;
    /// The smallest value, ignoring nulls.
    least;
}

/// A date or a timestamp as text, by a pattern such as `dd/MM/yyyy`.
pub fn date_format(column: impl Into<Expr>, pattern: &str) -> Expr {
    with_constants("date_format", vec![column.into()], vec![quoted(pattern)])
}

/// Text as a date, by a pattern such as `dd/MM/yyyy`.
pub fn to_date(column: impl Into<Expr>, pattern: &str) -> Expr {
    with_constants("to_date", vec![column.into()], vec![quoted(pattern)])
}

/// The stretch of time that a timestamp is in, as a column `window` with the fields `start` and `end`. Windows have
/// a `length` such as `"10 minutes"`, and are counted from 1970 in UTC. Grouping by one leaves out null times.
pub fn window(time: impl Into<Expr>, length: &str) -> Expr {
    sliding_window(time, length, length)
}

/// A key for grouping by windows that start every `slide`, so that a row counts in each one that it is in.
pub fn sliding_window(time: impl Into<Expr>, length: &str, slide: &str) -> Expr {
    let lengths = [df::lit(length), df::lit(slide)];
    time.into().map("window".into(), move |time, _| {
        Ok(time_window::function().call([time].into_iter().chain(lengths.clone()).collect()))
    })
}

/// Applies a Rust function to each value of a column. It sees nulls only if it takes an `Option`; otherwise null
/// gives null. A panic in it becomes an error.
pub fn udf<A: Cell, R: Cell>(column: impl Into<Expr>, apply: impl Fn(A) -> R + Send + Sync + 'static) -> Expr {
    let column = column.into();
    let (name, apply) = (format!("udf({column})"), Arc::new(apply));
    column.cast(A::data_type()).map(name.clone(), move |input, _| {
        let apply = apply.clone();
        let each = move |inputs: &[ArrayRef]| {
            Ok(R::to_array((0..inputs[0].len()).map(|row| A::read(&inputs[0], row).map(&*apply)).collect()))
        };
        Ok(call(&name, Field::new("", R::data_type(), true), Arc::new(each), None, None).call(vec![input]))
    })
}

/// A chain of conditions; see [`when`].
#[derive(Clone, Debug)]
#[must_use]
pub struct When(Vec<Expr>);

/// `value` where `condition` holds. End the chain with [`When::otherwise`] or [`When::end`].
pub fn when(condition: Expr, value: impl Operand) -> When {
    When(vec![]).when(condition, value)
}

impl When {
    /// `value` where no earlier condition holds and this one does.
    pub fn when(mut self, condition: Expr, value: impl Operand) -> Self {
        self.0.extend([condition, value.into_operand()]);
        self
    }

    /// `value` where no condition holds.
    pub fn otherwise(mut self, value: impl Operand) -> Expr {
        self.0.push(value.into_operand());
        self.end()
    }

    /// Null where no condition holds.
    pub fn end(self) -> Expr {
        let spell = |parts: Vec<String>| {
            let arm = |arm: &[String]| {
                if let [condition, value] = arm {
                    format!(" WHEN {condition} THEN {value}")
                } else {
                    format!(" ELSE {}", arm[0])
                }
            };
            format!("CASE{} END", parts.chunks(2).map(arm).collect::<String>())
        };
        let text = spell((0..self.0.len()).map(|index| format!("_{index}")).collect());
        in_sql(spell(self.0.iter().map(Expr::to_string).collect()), text, self.0)
    }
}

impl From<When> for Expr {
    fn from(chain: When) -> Self {
        chain.end()
    }
}

impl Expr {
    /// The item of a list or a dense vector at an index from 0; null past its end.
    pub fn get_item(self, index: usize) -> Self {
        in_sql(format!("{self}[{index}]"), format!("_0[{index}]"), vec![self])
    }

    /// Whether the value is one of these.
    pub fn is_in<T: Operand>(self, values: impl IntoIterator<Item = T>) -> Self {
        let values: Vec<Self> = values.into_iter().map(T::into_operand).collect();
        let name = format!("({self} IN (...))");
        self.map(name, move |value, scope| {
            Ok(value.in_list(values.iter().map(|item| item.resolve(scope)).collect::<Result<_>>()?, false))
        })
    }

    /// Whether the value is from `low` to `high`, both included.
    pub fn between(self, low: impl Operand, high: impl Operand) -> Self {
        self.clone().gt_eq(low) & self.lt_eq(high)
    }

    /// The same aggregate over only the rows for which `condition` holds.
    pub fn filter(self, condition: Self) -> Self {
        let name = format!("{self} FILTER (WHERE {condition})");
        self.map(name, move |value, scope| {
            let condition = condition.resolve(scope)?;
            let restrict = |node: df::Expr| {
                let df::Expr::AggregateFunction(mut call) = node else { return Ok(Transformed::no(node)) };
                let both =
                    call.params.filter.take().into_iter().fold(condition.clone(), |ours, earlier| ours.and(*earlier));
                call.params.filter = Some(Box::new(both));
                Ok(Transformed::yes(df::Expr::AggregateFunction(call)))
            };
            let restricted = value.transform_up(restrict).engine()?;
            restricted
                .transformed
                .then_some(restricted.data)
                .ok_or_else(|| Error::schema("only an aggregate takes a filter"))
        })
    }
}
