//! The scores of a search, and which candidate wins.

use serde::{Deserialize, Serialize};
use tindra_model::param::ParamMap;
use tindra_model::{Error, ErrorKind, Result};

use crate::evaluation::Evaluator;

/// The scores of a search in progress.
pub(super) struct Scores {
    /// By candidate, then by fold; NaN where there is none.
    values: Vec<Vec<f64>>,
    /// For each fold, why a candidate had no score.
    excuses: Vec<Option<String>>,
    /// For each fold, the most validation rows that a candidate's stages dropped.
    dropped: Vec<usize>,
}

impl Scores {
    pub fn new(candidates: usize, folds: usize) -> Self {
        Self { values: vec![vec![]; candidates], excuses: vec![None; folds], dropped: vec![0; folds] }
    }

    /// Folds come in order.
    pub fn record(&mut self, candidate: usize, fold: usize, score: Result<f64, String>, dropped: usize) {
        self.values[candidate].push(*score.as_ref().unwrap_or(&f64::NAN));
        self.excuses[fold] = self.excuses[fold].take().or(score.err());
        self.dropped[fold] = self.dropped[fold].max(dropped);
    }

    pub fn conclude(self, search: &str, evaluator: &dyn Evaluator, candidates: Vec<ParamMap>) -> Result<Outcome> {
        let folds = self.excuses.len();
        let is_scored = |fold: &usize| self.values.iter().any(|scores| !scores[*fold].is_nan());
        let (scored, unscored): (Vec<usize>, Vec<usize>) = (0..folds).partition(is_scored);
        let mean = |scores: &Vec<f64>| scored.iter().map(|&fold| scores[fold]).sum::<f64>() / scored.len() as f64;
        let avg_metrics: Vec<f64> = self.values.iter().map(mean).collect();
        let sign = if evaluator.is_larger_better() { -1.0 } else { 1.0 };
        let defined = (0..avg_metrics.len()).filter(|&index| !avg_metrics[index].is_nan());
        let Some(best_index) = defined.min_by(|&a, &b| (sign * avg_metrics[a]).total_cmp(&(sign * avg_metrics[b])))
        else {
            let why = self.excuses.iter().flatten().next().map_or("the mean is NaN", String::as_str);
            let advice = match why.contains("NaN") {
                true => "if the estimator is ALS, set its cold_start_strategy to \"drop\"",
                false => {
                    "validate on more rows, as with fewer folds, or set stratify_col to put every class in every part"
                }
            };
            return Err(Error::new(ErrorKind::Undefined, format!("no candidate has a score ({why}); {advice}")));
        };
        for &fold in &unscored {
            let why = self.excuses[fold].as_deref().unwrap_or_default();
            tindra_core::warning!("{search}: fold {} of {folds} is left out of the means ({why})", fold + 1);
        }
        let dropped_rows = self.dropped.iter().sum();
        if dropped_rows > 0 {
            tindra_core::warning!(
                "{search}: {dropped_rows} validation rows were not scored, because a stage drops them"
            );
        }
        Ok(Outcome {
            metric: evaluator.metric().into(),
            candidates,
            fold_metrics: self.values,
            avg_metrics,
            best_index,
            dropped_rows,
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Outcome {
    pub metric: String,
    pub candidates: Vec<ParamMap>,
    pub fold_metrics: Vec<Vec<f64>>,
    pub avg_metrics: Vec<f64>,
    pub best_index: usize,
    pub dropped_rows: usize,
}
