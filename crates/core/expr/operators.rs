//! Arithmetic, comparison and logic.

use std::ops;

use datafusion::logical_expr::{self as df, Operator};

use super::{Expr, Operand};
use crate::plan::{EngineResult, arithmetic};

impl Expr {
    fn binary(self, operator: Operator, right: impl Operand) -> Self {
        let right = right.into_operand();
        let name = format!("({self} {operator} {right})");
        self.map(name, move |left, scope| {
            arithmetic::binary(left, operator, right.resolve(scope)?, scope.schema).engine()
        })
    }
}

macro_rules! methods {
    ($($(#[$doc:meta])* $method:ident: $operator:ident,)*) => {
        impl Expr {
            $(
                $(#[$doc])*
                pub fn $method(self, other: impl Operand) -> Self {
                    self.binary(Operator::$operator, other)
                }
            )*
        }
    };
}

methods! {
    /// `self = other`; null if either is null.
    eq: Eq,
    /// `self != other`.
    not_eq: NotEq,
    /// `self < other`.
    lt: Lt,
    /// `self <= other`.
    lt_eq: LtEq,
    /// `self > other`.
    gt: Gt,
    /// `self >= other`.
    gt_eq: GtEq,
    /// Both are true.
    and: And,
    /// Either is true.
    or: Or,
}

macro_rules! operators {
    ($($trait:ident $method:ident: $operator:ident,)*) => {$(
        impl<T: Operand> ops::$trait<T> for Expr {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Operator::$operator, other)
            }
        }
    )*};
}

operators! {
    Add add: Plus,
    Sub sub: Minus,
    Mul mul: Multiply,
    Div div: Divide,
    Rem rem: Modulo,
    BitAnd bitand: And,
    BitOr bitor: Or,
}

impl ops::Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        let name = format!("(NOT {self})");
        self.map(name, |value, _| Ok(df::not(value)))
    }
}

impl ops::Neg for Expr {
    type Output = Self;

    fn neg(self) -> Self {
        let name = format!("(- {self})");
        (self * -1).alias(name)
    }
}
