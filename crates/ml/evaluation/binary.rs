use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Reduce, Scan};
use tindra_model::vector::{Matrix, numbers};
use tindra_model::{Error, Result, schema};

use super::{Evaluator, NO_ROWS, Scored, undefined};

tindra_model::choices! {
    /// A metric of how well scores rank class 1 above class 0.
    pub enum BinaryMetric {
        /// The area under the ROC curve.
        AreaUnderRoc = "area_under_roc",
        /// The area under the precision-recall curve.
        AreaUnderPr = "area_under_pr",
    }
}

tindra_model::params! {
    /// Scores a ranking of two classes, 0 and 1.
    pub struct BinaryClassificationEvaluator {
        /// The metric.
        metric_name: BinaryMetric = BinaryMetric::AreaUnderRoc;
        /// The true classes.
        label_col: String = "label", Named;
        /// The score of class 1, or a vector with the score of each class.
        raw_prediction_col: String = "rawPrediction", Named;
        /// A column of row weights.
        weight_col: Option<String> = None, Named;
        /// The curve is thinned to about this many points, as in Spark; 0 keeps them all.
        num_bins: usize = 1000;
    }
}

impl BinaryClassificationEvaluator {
    /// With the default metric.
    pub fn new() -> Self {
        Self::default()
    }

    /// The area under the ROC curve.
    pub fn area_under_roc() -> Self {
        Self::default()
    }

    /// The area under the precision-recall curve.
    pub fn area_under_pr() -> Self {
        Self::default().metric_name(BinaryMetric::AreaUnderPr)
    }

    /// The curve whose area is the metric: true over false positive rates, or precision over recall.
    pub fn curve(&self, frame: &DataFrame) -> Result<Vec<(f64, f64)>> {
        self.check_columns(&frame.schema())?;
        let mut scores = self.columns().select(frame)?.run_scan(&Scores(self.columns()))?;
        frame.session().install(|| scores.par_sort_by(|a, b| b.0.total_cmp(&a.0)));
        // The weights of each class at or above each distinct score.
        let (mut curve, mut above) = (vec![], [0.0; 2]);
        for tied in scores.chunk_by(|a, b| a.0 == b.0) {
            tied.iter().for_each(|(_, weights)| above = [above[0] + weights[0], above[1] + weights[1]]);
            curve.extend((above != [0.0; 2]).then_some(above));
        }
        let [negatives, positives] = above;
        if negatives == 0.0 || positives == 0.0 {
            return Err(undefined(self.metric(), if curve.is_empty() { NO_ROWS } else { "all are of one class" }));
        }
        let step = curve.len().checked_div(self.num_bins).unwrap_or(1).max(1);
        let point = |group: &[[f64; 2]]| match (self.metric_name, group[group.len() - 1]) {
            (BinaryMetric::AreaUnderRoc, [wrong, right]) => (wrong / negatives, right / positives),
            (BinaryMetric::AreaUnderPr, [wrong, right]) => (right / positives, right / (right + wrong)),
        };
        let start =
            if self.metric_name == BinaryMetric::AreaUnderPr { (0.0, point(&curve[..step]).1) } else { (0.0, 0.0) };
        Ok([start].into_iter().chain(curve.chunks(step).map(point)).collect())
    }

    fn columns(&self) -> Scored {
        Scored::new(&self.label_col, &self.raw_prediction_col, &self.weight_col)
    }
}

#[derive(Serialize, Deserialize)]
struct Scores(Scored);

impl Reduce for Scores {
    /// Each score with the weight of class 0 and of class 1.
    type Output = Vec<(f64, [f64; 2])>;

    fn zero(&self) -> Self::Output {
        vec![]
    }

    fn merge(&self, scores: &mut Self::Output, later: Self::Output) -> Result<()> {
        scores.extend(later);
        Ok(())
    }
}

impl Scan for Scores {
    fn add(&self, out: &mut Self::Output, batch: &RecordBatch) -> Result<()> {
        let (column, (labels, weights)) = (batch.column(0), self.0.labels_and_weights(batch)?);
        let scores = match schema::is_number(column.data_type()) {
            true => numbers(column)?,
            false => Matrix::read(column, &self.0.prediction, false)?.0.into_iter().nth(1).ok_or_else(|| {
                Error::data(format!(
                    "column {:?} has one score a row, but two are needed; choose another column",
                    self.0.prediction
                ))
            })?,
        };
        for ((&score, &label), &weight) in scores.iter().zip(&labels).zip(&weights) {
            if label != 0.0 && label != 1.0 {
                let advice = "use MulticlassClassificationEvaluator for more than two classes";
                return Err(Error::data(format!(
                    "the label column {:?} has {label}, which is neither 0 nor 1; {advice}",
                    self.0.label
                )));
            }
            if score.is_nan() {
                return Err(undefined("the area", &format!("column {:?} has a null or a NaN", self.0.prediction)));
            }
            out.push((score + 0.0, [weight * (1.0 - label), weight * label]));
        }
        Ok(())
    }
}

impl Evaluator for BinaryClassificationEvaluator {
    fn metric(&self) -> &'static str {
        self.metric_name.name()
    }

    fn is_larger_better(&self) -> bool {
        true
    }

    fn check_columns(&self, input: &Schema) -> Result<()> {
        schema::find_vectors(input, &self.raw_prediction_col)
            .or_else(|_| schema::find_numbers(input, &self.raw_prediction_col))?;
        self.columns().check(input)
    }

    fn score(&self, frame: &DataFrame) -> Result<f64> {
        let trapezium = |ends: &[(f64, f64)]| (ends[1].0 - ends[0].0) * ends[1].1.midpoint(ends[0].1);
        Ok(self.curve(frame)?.windows(2).map(trapezium).sum())
    }
}

tindra_core::register! { scan: Scores; }
