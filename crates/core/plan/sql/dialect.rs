//! Spark's grammar. The library's dialect lacks backslash escapes, names beyond ASCII and shifts, and it lets `DIV` and
//! `IS DISTINCT FROM` take all that follows them as their operand.

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr};
use datafusion::sql::sqlparser::dialect::{Dialect, Precedence, SparkSqlDialect};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

#[derive(Debug)]
pub(super) struct Spark {
    /// Whether a backslash in text starts an escape. Only the tokenizer asks.
    pub escapes: bool,
}

macro_rules! as_the_library {
    ($($setting:ident,)*) => {$(
        fn $setting(&self) -> bool {
            SparkSqlDialect.$setting()
        }
    )*};
}

impl Dialect for Spark {
    as_the_library! {
        require_interval_qualifier,
        supports_bang_not_operator,
        supports_create_table_using,
        supports_cte_without_as,
        supports_filter_during_aggregation,
        supports_group_by_expr,
        supports_group_by_with_modifier,
        supports_lambda_functions,
        supports_long_type_as_bigint,
        supports_map_literal_with_angle_brackets,
        supports_nested_comments,
        supports_select_item_multi_column_alias,
        supports_select_wildcard_except,
        supports_struct_literal,
        supports_values_as_table_factor,
    }

    fn is_identifier_start(&self, character: char) -> bool {
        character.is_alphabetic() || character == '_'
    }

    fn is_identifier_part(&self, character: char) -> bool {
        character.is_alphanumeric() || character == '_'
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        character == '`'
    }

    fn supports_string_literal_backslash_escape(&self) -> bool {
        self.escapes
    }

    fn ignores_wildcard_escapes(&self) -> bool {
        self.escapes
    }

    fn supports_bitwise_shift_operators(&self) -> bool {
        true
    }

    /// `||` binds as `+` does, and a shift between that and `&`.
    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        let of_plus = self.prec_value(Precedence::PlusMinus);
        match parser.peek_token_ref().token {
            Token::StringConcat => Some(Ok(of_plus)),
            Token::ShiftLeft | Token::ShiftRight => Some(Ok(of_plus - 1)),
            _ => None,
        }
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Result<Expr, ParserError>> {
        let join: fn(Box<Expr>, Box<Expr>) -> Expr = if parser.parse_keyword(Keyword::DIV) {
            |left, right| Expr::BinaryOp { left, op: BinaryOperator::MyIntegerDivide, right }
        } else if parser.parse_keywords(&[Keyword::IS, Keyword::DISTINCT, Keyword::FROM]) {
            Expr::IsDistinctFrom
        } else if parser.parse_keywords(&[Keyword::IS, Keyword::NOT, Keyword::DISTINCT, Keyword::FROM]) {
            Expr::IsNotDistinctFrom
        } else {
            return None;
        };
        Some(parser.parse_subexpr(precedence).map(|right| join(Box::new(left.clone()), Box::new(right))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_bind_as_in_spark() {
        for (text, expected) in [
            ("7 DIV 2 + 1", ["7 DIV 2", "1"]),
            ("8 DIV 2 DIV 2", ["8 DIV 2", "2"]),
            ("a DIV 2 = 1 AND b", ["a DIV 2 = 1", "b"]),
            ("a IS DISTINCT FROM b AND c", ["a IS DISTINCT FROM b", "c"]),
            ("NOT a IS NOT DISTINCT FROM b OR c", ["NOT a IS NOT DISTINCT FROM b", "c"]),
            ("1 << 2 + 3", ["1", "2 + 3"]),
            ("8 >> 2 & 1", ["8 >> 2", "1"]),
            ("'a' || 2 * 3", ["'a'", "2 * 3"]),
        ] {
            let parsed = Parser::new(&Spark { escapes: true }).try_with_sql(text).unwrap().parse_expr().unwrap();
            let Expr::BinaryOp { left, right, .. } = parsed else { panic!("{text} has no operator on top") };
            assert_eq!([left.to_string(), right.to_string()], expected, "{text}");
        }
    }
}
