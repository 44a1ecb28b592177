//! Random choices of rows. Each row's fate is a hash of the seed and its position.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{Float64Type, Int64Type, Schema};
use serde::{Deserialize, Serialize};
use tindra_kernels::random::{Purpose, Stream};
use tindra_model::param::{Param, Rule};
use tindra_model::{Error, Result, Step, schema};

use super::{DataFrame, MakeSteps};
use crate::expr::{Expr, Operand, col, lit};

#[derive(Serialize, Deserialize)]
struct Draw {
    seed: u64,
    row: String,
    name: String,
}

impl MakeSteps for Draw {
    fn steps(self: Arc<Self>, _: &Schema) -> Result<Vec<Step>> {
        let draws = Stream::new(self.seed, Purpose::Split);
        Ok(vec![Step::column(vec![self.row.clone()], schema::number_field(&self.name), move |rows: &[ArrayRef]| {
            Ok(Arc::new(rows[0].as_primitive::<Int64Type>().unary::<_, Float64Type>(|row| draws.unit(row as u64))))
        })])
    }
}

crate::register! { steps: Draw; }

impl DataFrame {
    /// The frame with one more column, of uniform draws from `[0, 1)`, and that column's name.
    fn with_draws(&self, seed: u64) -> Result<(Self, String)> {
        let (row, name) = (self.unused_name("row"), self.unused_name("draw"));
        let drawn =
            self.with_row_index(&row)?.apply_all("draw", Draw { seed, row: row.clone(), name: name.clone() })?;
        Ok((drawn.drop([row])?, name))
    }

    /// Divides the rows at random, in about these proportions. Every row is in exactly one part, and
    /// the same rows and seed give the same parts however they are partitioned.
    pub fn random_split<const N: usize>(&self, weights: [f64; N], seed: u64) -> Result<[Self; N]> {
        let total: f64 = weights.iter().sum();
        if !(total > 0.0 && total.is_finite()) || weights.iter().any(|&weight| weight < 0.0) {
            return Err(Error::parameter(format!(
                "the weights of a split must be 0 or more and not all 0, but are {weights:?}"
            )));
        }
        let ((drawn, draw), edge) =
            (self.with_draws(seed)?, |parts: usize| weights[..parts].iter().sum::<f64>() / total);
        let part =
            |part: usize| drawn.filter(col(&draw).gt_eq(edge(part)) & col(&draw).lt(edge(part + 1)))?.drop([&draw]);
        let parts = (0..N).map(part).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|part| parts[part].clone()))
    }

    /// Keeps each row with the chance `fraction`.
    pub fn sample(&self, fraction: f64, seed: u64) -> Result<Self> {
        self.sample_where([(lit(true), fraction)], seed)
    }

    /// Keeps each row with the chance that is listed for its value of `column`; never, if none is.
    pub fn sample_by<T: Operand>(
        &self,
        column: &str,
        fractions: impl IntoIterator<Item = (T, f64)>,
        seed: u64,
    ) -> Result<Self> {
        self.scope().column(column)?;
        self.sample_where(fractions.into_iter().map(|(value, fraction)| (col(column).eq(value), fraction)), seed)
    }

    fn sample_where(&self, strata: impl IntoIterator<Item = (Expr, f64)>, seed: u64) -> Result<Self> {
        let ((drawn, draw), mut kept) = (self.with_draws(seed)?, lit(false));
        for (stratum, fraction) in strata {
            Rule::Between(0.0, 1.0).check("a fraction", &fraction.to_json())?;
            kept = kept | (stratum & col(&draw).lt(fraction));
        }
        drawn.filter(kept)?.drop([draw])
    }
}
