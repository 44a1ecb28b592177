//! Stages that turn text into terms, and terms into sparse vectors.

mod count_vectorizer;
mod documents;
mod hashing_tf;
mod idf;
mod java_regex;
mod ngram;
mod stop_words_remover;
mod tokenizers;

pub use count_vectorizer::{CountVectorizer, CountVectorizerModel, CountVectorizerState};
pub use documents::Documents;
pub use hashing_tf::HashingTF;
pub use idf::{IDF, IDFModel, IDFState};
pub use ngram::NGram;
pub use stop_words_remover::StopWordsRemover;
pub use tokenizers::{RegexTokenizer, Tokenizer};
