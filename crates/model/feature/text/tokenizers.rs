use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ListBuilder, StringBuilder};
use arrow::datatypes::Schema;

use super::documents::{self, lower_case};
use super::java_regex;
use crate::feature::{label_texts, one_column};
use crate::param::Params;
use crate::{Error, Model, Result, Step, schema};

one_column! {
    /// Puts text in lower case and splits it at each ASCII space, tab or line break. As in Spark, two in a row give an
    /// empty term; a [`RegexTokenizer`] gives none.
    Tokenizer {}
}

one_column! {
    /// Splits text with a regular expression, whose escapes are Java's: `\w`, `\d` and `\s` are ASCII.
    RegexTokenizer {
        /// What lies between terms, or what a term is.
        pattern: String = r"\s+";
        /// Whether the pattern matches the gaps rather than the terms.
        gaps: bool = true;
        /// The fewest characters in a term.
        min_token_length: usize = 1;
        /// Whether to put the text in lower case first.
        to_lowercase: bool = true;
    }
    check = |stage: &RegexTokenizer| java_regex::compile(&stage.pattern);
}

/// Turns gaps into the pieces between them, as Java splits: without empty ones at the end, or at the start before a
/// gap of no width.
fn between(spans: &mut Vec<Range<usize>>, length: usize) {
    spans.retain(|gap| gap.end > 0);
    let (is_split, mut start) = (!spans.is_empty(), 0);
    spans.iter_mut().for_each(|gap| *gap = std::mem::replace(&mut start, gap.end)..gap.start);
    spans.push(start..length);
    while spans.pop_if(|piece| is_split && piece.start == piece.end).is_some() {}
}

/// `find` lists where a text's terms are.
fn step(
    input: &Schema,
    [column, output]: [&str; 2],
    to_lowercase: bool,
    find: impl Fn(&str, &mut Vec<Range<usize>>) -> Result<()> + Send + Sync + 'static,
) -> Result<Vec<Step>> {
    let (field, name) = (schema::find(input, column)?, column.to_owned());
    if field.data_type().is_nested() {
        return Err(schema::wrong_type(field, "text"));
    }
    Ok(vec![Step::column(vec![name.clone()], documents::field(output), move |inputs| {
        let (mut lists, mut spans) = (ListBuilder::new(StringBuilder::new()), vec![]);
        for text in &label_texts(&inputs[0])? {
            let text = text.ok_or_else(|| {
                Error::data(format!("column {name:?} has a null; fill it with empty text, or drop those rows"))
            })?;
            let text = if to_lowercase { lower_case(text) } else { text.into() };
            find(&text, &mut spans).map_err(|error| error.context(format!("column {name:?}")))?;
            lists.append_value(spans.drain(..).map(|span| Some(&text[span])));
        }
        Ok(Arc::new(lists.finish()))
    })])
}

impl Model for Tokenizer {
    fn steps(&self, input: &Schema) -> Result<Vec<Step>> {
        self.check()?;
        step(input, [&self.input_col, &self.output_col], true, |text, spans| {
            spans.extend(
                text.bytes()
                    .enumerate()
                    .filter(|(_, byte)| matches!(byte, b' ' | b'\t'..=b'\r'))
                    .map(|(at, _)| at..at + 1),
            );
            between(spans, text.len());
            Ok(())
        })
    }
}

impl Model for RegexTokenizer {
    fn steps(&self, input: &Schema) -> Result<Vec<Step>> {
        self.check()?;
        let (regex, gaps, least) = (java_regex::compile(&self.pattern)?, self.gaps, self.min_token_length);
        step(input, [&self.input_col, &self.output_col], self.to_lowercase, move |text, spans| {
            for found in regex.find_iter(text) {
                spans.push(found.map_err(|cause| Error::data(format!("{cause}; use a simpler pattern")))?.range());
            }
            if gaps {
                between(spans, text.len());
            }
            // Java counts a character beyond the first 65,536 as two.
            spans.retain(|span| text[span.clone()].encode_utf16().take(least).count() == least);
            Ok(())
        })
    }
}
