use std::borrow::Cow;
use std::sync::Arc;

use arrow::datatypes::Schema;
use foldhash::HashSet;

use super::Documents;
use super::documents::lower_case;
use crate::feature::each_column;
use crate::param::Params;
use crate::{Model, Result, Step};

/// The English list of the Snowball project (BSD licence), as PostgreSQL and then Spark extended it.
const ENGLISH: &str = include_str!("english_stop_words.txt");

each_column! {
    /// Removes common words from lists of terms.
    StopWordsRemover {
        /// The words to remove.
        stop_words: Vec<String> = StopWordsRemover::english();
        /// Whether letter case must match.
        case_sensitive: bool = false;
    }
}

impl StopWordsRemover {
    /// Spark's English stop words.
    pub fn english() -> Vec<String> {
        ENGLISH.lines().map(String::from).collect()
    }
}

fn folded(word: &str, case_sensitive: bool) -> Cow<'_, str> {
    if case_sensitive { word.into() } else { lower_case(word) }
}

impl Model for StopWordsRemover {
    fn steps(&self, input: &Schema) -> Result<Vec<Step>> {
        self.check()?;
        let exact = self.case_sensitive;
        let words: Arc<HashSet<String>> =
            Arc::new(self.stop_words.iter().map(|word| folded(word, exact).into()).collect());
        let step = |(column, output): (&String, &String)| {
            let words = words.clone();
            Documents::step(input, [column, output], move |terms, kept| {
                terms
                    .iter()
                    .filter(|term| !words.contains(&*folded(term, exact)))
                    .for_each(|term| kept.append_value(term));
            })
        };
        self.columns().map(step).collect()
    }
}
