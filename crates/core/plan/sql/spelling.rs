//! Names in Spark's SQL ignore case and DataFusion's do not, so each name is given one spelling throughout.

use std::collections::HashMap;

use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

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
