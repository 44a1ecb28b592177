use std::fmt::Write;

use arrow::datatypes::Schema;

use super::Documents;
use crate::feature::one_column;
use crate::param::Params;
use crate::{Model, Result, Step};

one_column! {
    /// Each run of `n` terms, joined by spaces. A shorter list gives none.
    NGram {
        /// The terms in a run.
        n: usize = 2, AtLeast(1.0);
    }
}

impl Model for NGram {
    fn steps(&self, input: &Schema) -> Result<Vec<Step>> {
        self.check()?;
        let n = self.n;
        let step = Documents::step(input, [&self.input_col, &self.output_col], move |terms, runs| {
            for run in terms.windows(n) {
                // Writing to a builder cannot fail.
                let _ =
                    run[..n - 1].iter().try_for_each(|term| runs.write_str(term).and_then(|()| runs.write_str(" ")));
                runs.append_value(run[n - 1]);
            }
        });
        Ok(vec![step?])
    }
}
