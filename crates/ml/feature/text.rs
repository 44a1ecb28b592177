//! Counts terms and documents, in one pass.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Reduce, Scan};
use tindra_model::feature::{
    CountVectorizer, CountVectorizerModel, CountVectorizerState, Documents, IDF, IDFModel, IDFState,
};
use tindra_model::{Error, Result};

use crate::Estimator;
use crate::examples::{Accept, Inputs, no_rows, output_schema};

#[derive(Default, Serialize, Deserialize)]
struct Usage {
    times: u64,
    documents: u64,
    /// The last document of this partition that had the term, counted from 1.
    last: u64,
}

/// Counts the terms of this column.
#[derive(Serialize, Deserialize)]
struct CountTerms(String);

impl Reduce for CountTerms {
    /// The number of documents, and the use of each term.
    type Output = (u64, HashMap<Box<str>, Usage>);

    fn zero(&self) -> Self::Output {
        Default::default()
    }

    fn merge(&self, (documents, terms): &mut Self::Output, later: Self::Output) -> Result<()> {
        *documents += later.0;
        for (term, theirs) in later.1 {
            let ours = terms.entry(term).or_default();
            ours.times += theirs.times;
            ours.documents += theirs.documents;
        }
        Ok(())
    }
}

impl Scan for CountTerms {
    fn add(&self, (documents, terms): &mut Self::Output, batch: &RecordBatch) -> Result<()> {
        for document in Documents::read(batch.column(0), &self.0)?.iter() {
            *documents += 1;
            for term in document {
                let usage = match terms.get_mut(term) {
                    Some(usage) => usage,
                    None => terms.entry(term.into()).or_default(),
                };
                usage.times += 1;
                usage.documents += u64::from(std::mem::replace(&mut usage.last, *documents) != *documents);
            }
        }
        Ok(())
    }
}

impl Estimator for CountVectorizer {
    type Model = CountVectorizerModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, [])
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        let counted = frame.select([&self.input_col])?.run_scan(&CountTerms(self.input_col.clone()))?;
        let (documents @ 1.., terms) = counted else { return Err(no_rows()) };
        let [least, most] = [self.min_df, self.max_df].map(|limit| Self::as_count(limit, documents as f64));
        let mut kept: Vec<_> =
            terms.into_iter().filter(|(_, usage)| (least..=most).contains(&(usage.documents as f64))).collect();
        kept.sort_unstable_by(|a, b| b.1.times.cmp(&a.1.times).then_with(|| a.0.cmp(&b.0)));
        if kept.is_empty() {
            let column = &self.input_col;
            return Err(Error::data(format!(
                "no term of column {column:?} is in enough and few enough of the {documents} documents; lower min_df or raise max_df"
            )));
        }
        let vocabulary = kept.into_iter().take(self.vocab_size).map(|(term, _)| term.into()).collect();
        Ok(Self::Model::new(self.clone(), CountVectorizerState { vocabulary }))
    }
}

#[derive(Serialize, Deserialize)]
struct CountDocuments(Inputs);

impl Reduce for CountDocuments {
    /// The number of documents, and of those that have each term.
    type Output = (usize, Vec<usize>);

    fn zero(&self) -> Self::Output {
        (0, vec![0; self.0.width()])
    }

    fn merge(&self, (documents, with_term): &mut Self::Output, later: Self::Output) -> Result<()> {
        *documents += later.0;
        with_term.iter_mut().zip(later.1).for_each(|(ours, theirs)| *ours += theirs);
        Ok(())
    }
}

impl Scan for CountDocuments {
    fn add(&self, (documents, with_term): &mut Self::Output, batch: &RecordBatch) -> Result<()> {
        *documents += batch.num_rows();
        self.0.read_any(batch)?.features.view().for_each(|_, term, count| with_term[term] += usize::from(count > 0.0));
        Ok(())
    }
}

impl Estimator for IDF {
    type Model = IDFModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, [])
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        let (inputs, selected) = Inputs::select(frame, &self.input_col, None, None, Accept::Finite)?;
        let (num_docs @ 1.., with_term) = selected.run_scan(&CountDocuments(inputs))? else { return Err(no_rows()) };
        let of_term = |count: usize| match count >= self.min_doc_freq {
            true => (((num_docs + 1) as f64 / (count + 1) as f64).ln(), count),
            false => (0.0, 0),
        };
        let (idf, doc_freq) = with_term.into_iter().map(of_term).unzip();
        Ok(Self::Model::new(self.clone(), IDFState { idf, doc_freq, num_docs }))
    }
}

tindra_core::register! { scan: CountTerms, CountDocuments; }
