use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Reduce, Scan};
use tindra_model::param::Rule;
use tindra_model::vector::Matrix;
use tindra_model::{Error, Result, schema};

use super::{Evaluator, NO_ROWS, Scored, key, undefined};

tindra_model::choices! {
    /// A metric of predicted classes. A weighted one is the mean over the classes, each by its share of the labels.
    pub enum MulticlassMetric {
        /// The weighted harmonic mean of precision and recall.
        F1 = "f1",
        /// The share of rows predicted rightly.
        Accuracy = "accuracy",
        /// The weighted precision.
        WeightedPrecision = "weighted_precision",
        /// The weighted recall.
        WeightedRecall = "weighted_recall",
        /// The same as the weighted recall.
        WeightedTruePositiveRate = "weighted_true_positive_rate",
        /// The weighted false positive rate.
        WeightedFalsePositiveRate = "weighted_false_positive_rate",
        /// The weighted F-measure, with `beta`.
        WeightedFMeasure = "weighted_f_measure",
        /// The same as the recall of `metric_label`.
        TruePositiveRateByLabel = "true_positive_rate_by_label",
        /// The false positive rate of `metric_label`.
        FalsePositiveRateByLabel = "false_positive_rate_by_label",
        /// The precision of `metric_label`.
        PrecisionByLabel = "precision_by_label",
        /// The recall of `metric_label`.
        RecallByLabel = "recall_by_label",
        /// The F-measure of `metric_label`, with `beta`.
        FMeasureByLabel = "f_measure_by_label",
        /// The mean negative logarithm of the label's probability.
        LogLoss = "log_loss",
        /// The share of rows predicted wrongly.
        HammingLoss = "hamming_loss",
    }
}

use MulticlassMetric::*;

tindra_model::params! {
    /// Scores predicted classes.
    pub struct MulticlassClassificationEvaluator {
        /// The metric.
        metric_name: MulticlassMetric = F1;
        /// The true classes.
        label_col: String = "label", Named;
        /// The predicted classes.
        prediction_col: String = "prediction", Named;
        /// The vector of probabilities, for `log_loss`.
        probability_col: String = "probability", Named;
        /// A column of row weights.
        weight_col: Option<String> = None, Named;
        /// The class that the metrics by label are about.
        metric_label: f64 = 0.0, AtLeast(0.0);
        /// How many times recall counts as much as precision in an F-measure.
        beta: f64 = 1.0, Above(0.0);
        /// `log_loss` keeps probabilities this far from 0 and 1.
        eps: f64 = 1e-15, Above(0.0);
    }
    check = |stage: &MulticlassClassificationEvaluator| Rule::Between(0.0, 0.5).check("eps", &stage.eps.into());
}

impl MulticlassClassificationEvaluator {
    /// With the default metric.
    pub fn new() -> Self {
        Self::default()
    }

    /// The share of rows predicted rightly.
    pub fn accuracy() -> Self {
        Self::default().metric_name(Accuracy)
    }

    /// The weighted F1 score.
    pub fn f1() -> Self {
        Self::default()
    }

    fn columns(&self) -> Scored {
        let prediction = if self.metric_name == LogLoss { &self.probability_col } else { &self.prediction_col };
        Scored::new(&self.label_col, prediction, &self.weight_col)
    }
}

/// The weight of one class's rows.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Tally {
    labelled: f64,
    predicted: f64,
    both: f64,
}

impl Tally {
    fn precision(self) -> f64 {
        if self.predicted > 0.0 { self.both / self.predicted } else { 0.0 }
    }

    fn recall(self) -> f64 {
        self.both / self.labelled
    }

    fn f_measure(self, beta: f64) -> f64 {
        (1.0 + beta * beta) * self.both / (beta * beta * self.labelled + self.predicted)
    }

    fn false_positive_rate(self, total: f64) -> f64 {
        (self.predicted - self.both) / (total - self.labelled)
    }
}

#[derive(Serialize, Deserialize)]
struct Confusion(Scored);

impl Reduce for Confusion {
    type Output = BTreeMap<u64, Tally>;

    fn zero(&self) -> Self::Output {
        BTreeMap::new()
    }

    fn merge(&self, tallies: &mut Self::Output, later: Self::Output) -> Result<()> {
        for (class, Tally { labelled, predicted, both }) in later {
            let ours = tallies.entry(class).or_default();
            *ours = Tally {
                labelled: ours.labelled + labelled,
                predicted: ours.predicted + predicted,
                both: ours.both + both,
            };
        }
        Ok(())
    }
}

impl Scan for Confusion {
    fn add(&self, tallies: &mut Self::Output, batch: &RecordBatch) -> Result<()> {
        let ((labels, weights), predictions) = (self.0.labels_and_weights(batch)?, self.0.predictions(batch)?);
        for ((&label, &prediction), &weight) in labels.iter().zip(&predictions).zip(&weights) {
            let tally = tallies.entry(key(label)).or_default();
            tally.labelled += weight;
            tally.both += if label == prediction { weight } else { 0.0 };
            tallies.entry(key(prediction)).or_default().predicted += weight;
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Surprise {
    columns: Scored,
    eps: f64,
}

impl Reduce for Surprise {
    /// The weighted loss and the weight.
    type Output = (f64, f64);

    fn zero(&self) -> (f64, f64) {
        (0.0, 0.0)
    }

    fn merge(&self, sums: &mut (f64, f64), later: (f64, f64)) -> Result<()> {
        *sums = (sums.0 + later.0, sums.1 + later.1);
        Ok(())
    }
}

impl Scan for Surprise {
    fn add(&self, sums: &mut (f64, f64), batch: &RecordBatch) -> Result<()> {
        let (labels, weights) = self.columns.labels_and_weights(batch)?;
        let probabilities = Matrix::read(batch.column(0), &self.columns.prediction, false)?;
        for (row, (&label, &weight)) in labels.iter().zip(&weights).enumerate() {
            if (label as usize) as f64 != label {
                let column = &self.columns.label;
                return Err(Error::data(format!(
                    "the label column {column:?} has {label}; log_loss needs class indices from 0"
                )));
            }
            // A class that the model never saw has probability 0.
            let probability = probabilities.0.get(label as usize).map_or(0.0, |column| column[row]);
            *sums = (sums.0 - weight * probability.clamp(self.eps, 1.0 - self.eps).ln(), sums.1 + weight);
        }
        Ok(())
    }
}

impl Evaluator for MulticlassClassificationEvaluator {
    fn metric(&self) -> &'static str {
        self.metric_name.name()
    }

    fn is_larger_better(&self) -> bool {
        !matches!(self.metric_name, WeightedFalsePositiveRate | FalsePositiveRateByLabel | LogLoss | HammingLoss)
    }

    fn check_columns(&self, input: &Schema) -> Result<()> {
        let find = if self.metric_name == LogLoss { schema::find_vectors } else { schema::find_numbers };
        find(input, &self.columns().prediction)?;
        self.columns().check(input)
    }

    fn score(&self, frame: &DataFrame) -> Result<f64> {
        let (selected, no_rows) = (self.columns().select(frame)?, || undefined(self.metric(), NO_ROWS));
        if self.metric_name == LogLoss {
            let (loss, weight) = selected.run_scan(&Surprise { columns: self.columns(), eps: self.eps })?;
            return if weight > 0.0 { Ok(loss / weight) } else { Err(no_rows()) };
        }
        let mut tallies = selected.run_scan(&Confusion(self.columns()))?;
        tallies.retain(|_, tally| tally.labelled > 0.0);
        if tallies.is_empty() {
            return Err(no_rows());
        }
        let total: f64 = tallies.values().map(|tally| tally.labelled).sum();
        let weighted = |metric: &dyn Fn(Tally) -> f64| {
            tallies.values().map(|&tally| metric(tally) * tally.labelled).sum::<f64>() / total
        };
        let accuracy = tallies.values().map(|tally| tally.both).sum::<f64>() / total;
        let chosen = || {
            let absent = || undefined(self.metric(), &format!("none has the label {}", self.metric_label));
            tallies.get(&key(self.metric_label)).copied().ok_or_else(absent)
        };
        Ok(match self.metric_name {
            F1 => weighted(&|tally| tally.f_measure(1.0)),
            Accuracy | WeightedRecall | WeightedTruePositiveRate => accuracy,
            WeightedPrecision => weighted(&Tally::precision),
            WeightedFalsePositiveRate => weighted(&|tally| tally.false_positive_rate(total)),
            WeightedFMeasure => weighted(&|tally| tally.f_measure(self.beta)),
            TruePositiveRateByLabel | RecallByLabel => chosen()?.recall(),
            FalsePositiveRateByLabel => chosen()?.false_positive_rate(total),
            PrecisionByLabel => chosen()?.precision(),
            FMeasureByLabel => chosen()?.f_measure(self.beta),
            HammingLoss => 1.0 - accuracy,
            LogLoss => unreachable!("scored above"),
        })
    }
}

tindra_core::register! { scan: Confusion, Surprise; }
