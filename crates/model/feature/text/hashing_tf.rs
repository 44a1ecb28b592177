use arrow::datatypes::Schema;

use super::Documents;
use crate::feature::one_column;
use crate::param::Params;
use crate::schema::Features;
use crate::{Model, Result, Step};

/// Spark's seed.
const SEED: u32 = 42;

one_column! {
    /// Counts terms in a sparse vector, at positions that their MurmurHash3 gives, as in Spark.
    HashingTF {
        /// The length of the vectors.
        num_features: usize = 1 << 18, Between(1.0, crate::sparse::MAX_WIDTH as f64);
        /// Whether every count is 1.
        binary: bool = false;
    }
}

impl HashingTF {
    /// The position of a term.
    pub fn index_of(&self, term: &str) -> usize {
        let hash = murmur3::murmur3_32(&mut term.as_bytes(), SEED).expect("reading a slice cannot fail");
        hash.cast_signed().rem_euclid(self.num_features.clamp(1, crate::sparse::MAX_WIDTH) as i32) as usize
    }
}

impl Model for HashingTF {
    fn steps(&self, input: &Schema) -> Result<Vec<Step>> {
        self.check()?;
        let (stage, binary, features) =
            (self.clone(), self.binary, Features::numbered(&self.output_col, self.num_features));
        let (place, value) =
            (move |term: &str| Some(stage.index_of(term) as u32), move |count, _| if binary { 1.0 } else { count });
        Ok(vec![Documents::counting_step(input, [&self.input_col, &self.output_col], &features, place, value)?])
    }
}
