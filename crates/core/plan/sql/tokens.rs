//! Spark's SQL as tokens. Its names ignore case and DataFusion's do not, so each is given one spelling throughout.

use std::any::TypeId;
use std::collections::HashMap;

use datafusion::sql::sqlparser::dialect::{Dialect, SparkSqlDialect};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};
use tindra_model::Result;

use super::refusal;

/// The library's dialect, with the backslash escapes that Spark has in text.
#[derive(Debug)]
struct WithEscapes;

impl Dialect for WithEscapes {
    fn dialect(&self) -> TypeId {
        TypeId::of::<SparkSqlDialect>()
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
        true
    }

    fn ignores_wildcard_escapes(&self) -> bool {
        true
    }
}

/// The tokens of what a user typed.
pub(super) fn typed(text: &str) -> Result<Vec<TokenWithSpan>> {
    let mut tokens = Tokenizer::new(&WithEscapes, text).tokenize_with_location().map_err(refusal)?;
    // The type suffix of a number, as in `1.5D`, would be taken for an alias.
    let is_suffix = |word: &str| ["d", "f", "y", "s", "bd"].contains(&word.to_lowercase().as_str());
    tokens.dedup_by(|next, last| matches!((&last.token, &next.token), (Token::Number(..), Token::Word(word)) if is_suffix(&word.value)));
    Ok(tokens)
}

/// The tokens of a template or of a printed syntax tree, in which a backslash is itself.
pub(super) fn printed(text: &str) -> Result<Vec<TokenWithSpan>> {
    Tokenizer::new(&SparkSqlDialect {}, text).tokenize_with_location().map_err(refusal)
}

/// Whether any word is `name`, in any case.
pub(super) fn mentions(tokens: &[TokenWithSpan], name: &str) -> bool {
    let name = name.to_lowercase();
    tokens.iter().any(|token| matches!(&token.token, Token::Word(word) if word.value.to_lowercase() == name))
}

/// Spells each word as the `known` name that it matches, or else as it first occurs.
/// A word that matches several known names, such as `x` and `X`, stays as it was typed.
pub(super) fn unify(mut tokens: Vec<TokenWithSpan>, known: &[&str]) -> Vec<TokenWithSpan> {
    let mut spellings = HashMap::<String, Option<String>>::new();
    for &name in known {
        spellings.entry(name.to_lowercase()).or_insert_with(|| Some(name.into())).take_if(|first| first != name);
    }
    for token in &mut tokens {
        if let Token::Word(word) = &mut token.token
            && let Some(spelling) =
                spellings.entry(word.value.to_lowercase()).or_insert_with(|| Some(word.value.clone()))
        {
            word.value.clone_from(spelling);
        }
    }
    tokens
}
