//! The part of a query's conditions that another system can test. Rows are tested again when they arrive, so a
//! translation may pass more rows than its condition, but never fewer.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

/// The longest list of values that is sent.
const MAX_LIST: usize = 256;

/// A condition on one column.
pub enum Test<'a> {
    /// With a value of the column's type that is neither null nor NaN.
    Compare(Operator, &'a ScalarValue),
    IsNull,
    IsNotNull,
}

/// A system's own form of conditions.
pub trait Language {
    type Condition;

    fn test(&self, column: &str, test: Test) -> Option<Self::Condition>;

    /// Two or more conditions, with `And` or `Or` between them.
    fn join(&self, operator: Operator, parts: Vec<Self::Condition>) -> Self::Condition;

    /// What can be said of rows that pass all these filters.
    fn all<'a>(&self, filters: impl IntoIterator<Item = &'a Expr>) -> Option<Self::Condition> {
        joined(self, Operator::And, filters.into_iter().filter_map(|filter| translate(self, filter)).collect())
    }
}

fn joined<L: Language + ?Sized>(
    language: &L,
    operator: Operator,
    mut parts: Vec<L::Condition>,
) -> Option<L::Condition> {
    if parts.len() > 1 { Some(language.join(operator, parts)) } else { parts.pop() }
}

fn translate<L: Language + ?Sized>(language: &L, filter: &Expr) -> Option<L::Condition> {
    use Operator::{And, Eq, Gt, GtEq, Lt, LtEq, NotEq, Or};
    let test = |column: &Expr, test| language.test(&column.try_as_col()?.name, test);
    let compare = |column: &Expr, operator, value: &Expr| {
        let value = value.as_literal().filter(|value| match value {
            ScalarValue::Float32(Some(number)) => number.is_finite(),
            ScalarValue::Float64(Some(number)) => number.is_finite(),
            _ => !value.is_null(),
        })?;
        language.test(&column.try_as_col()?.name, Test::Compare(operator, value))
    };
    match filter {
        Expr::BinaryExpr(BinaryExpr { left, op: And, right }) => language.all([&**left, &**right]),
        Expr::BinaryExpr(BinaryExpr { left, op: Or, right }) => {
            joined(language, Or, vec![translate(language, left)?, translate(language, right)?])
        }
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Eq | NotEq | Lt | LtEq | Gt | GtEq), right }) => {
            compare(left, *op, right).or_else(|| compare(right, op.swap()?, left))
        }
        Expr::InList(list) if !list.negated && list.list.len() <= MAX_LIST => {
            joined(language, Or, list.list.iter().map(|value| compare(&list.expr, Eq, value)).collect::<Option<_>>()?)
        }
        Expr::IsNull(column) => test(column, Test::IsNull),
        Expr::IsNotNull(column) => test(column, Test::IsNotNull),
        Expr::Column(_) => test(filter, Test::Compare(Eq, &ScalarValue::Boolean(Some(true)))),
        Expr::Not(column) => test(column, Test::Compare(Eq, &ScalarValue::Boolean(Some(false)))),
        _ => None,
    }
}
