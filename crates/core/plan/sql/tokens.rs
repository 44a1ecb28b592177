//! Spark's SQL as tokens. Its names ignore case and DataFusion's do not, so each is given one spelling throughout.

use std::collections::HashMap;

use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};
use tindra_model::Result;

use super::dialect::Spark;
use super::refusal;

/// The tokens of what a user typed.
pub(super) fn typed(text: &str) -> Result<Vec<TokenWithSpan>> {
    let mut tokens = Tokenizer::new(&Spark { escapes: true }, text).tokenize_with_location().map_err(refusal)?;
    // The type suffix of a number, as in `1.5D`, would be taken for an alias.
    let is_suffix = |word: &str| ["d", "f", "y", "s", "bd"].contains(&word.to_lowercase().as_str());
    tokens.dedup_by(|next, last| match (&mut last.token, &next.token) {
        (Token::Number(digits, _), Token::Word(word)) if is_suffix(&word.value) => {
            if ["d", "D", "f", "F"].contains(&word.value.as_str()) && digits.bytes().all(|byte| byte.is_ascii_digit()) {
                digits.push_str(".0");
            }
            true
        }
        _ => false,
    });
    Ok(tokens)
}

/// The tokens of a template or of a printed syntax tree, in which a backslash is itself.
pub(super) fn printed(text: &str) -> Result<Vec<TokenWithSpan>> {
    Tokenizer::new(&Spark { escapes: false }, text).tokenize_with_location().map_err(refusal)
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
