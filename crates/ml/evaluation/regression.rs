use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Reduce, Scan};
use tindra_kernels::moments::{Moments, Order};
use tindra_model::{Result, schema};

use super::{Evaluator, NO_ROWS, Scored, undefined};

tindra_model::choices! {
    /// A metric of real predictions.
    pub enum RegressionMetric {
        /// The root of the mean squared error.
        Rmse = "rmse",
        /// The mean squared error.
        Mse = "mse",
        /// The share of the label's variance that is explained.
        R2 = "r2",
        /// The mean absolute error.
        Mae = "mae",
        /// The mean squared distance of the predictions from the mean label.
        Var = "var",
    }
}

tindra_model::params! {
    /// Scores real predictions.
    pub struct RegressionEvaluator {
        /// The metric.
        metric_name: RegressionMetric = RegressionMetric::Rmse;
        /// The true values.
        label_col: String = "label", Named;
        /// The predictions.
        prediction_col: String = "prediction", Named;
        /// A column of row weights.
        weight_col: Option<String> = None, Named;
        /// Whether `r2` measures the label's spread around 0 rather than around its mean.
        through_origin: bool = false;
    }
}

impl RegressionEvaluator {
    /// With the default metric.
    pub fn new() -> Self {
        Self::default()
    }

    /// The root of the mean squared error.
    pub fn rmse() -> Self {
        Self::default()
    }

    /// The coefficient of determination.
    pub fn r2() -> Self {
        Self::default().metric_name(RegressionMetric::R2)
    }

    fn columns(&self) -> Scored {
        Scored::new(&self.label_col, &self.prediction_col, &self.weight_col)
    }
}

const LABEL: usize = 0;
const PREDICTION: usize = 1;
const ABSOLUTE_ERROR: usize = 2;

#[derive(Serialize, Deserialize)]
struct Errors(Scored);

impl Reduce for Errors {
    type Output = Moments;

    fn zero(&self) -> Moments {
        Moments::new(Order::Variances)
    }

    fn merge(&self, moments: &mut Moments, later: Moments) -> Result<()> {
        moments.merge(later);
        Ok(())
    }
}

impl Scan for Errors {
    fn add(&self, moments: &mut Moments, batch: &RecordBatch) -> Result<()> {
        let ((labels, weights), predictions) = (self.0.labels_and_weights(batch)?, self.0.predictions(batch)?);
        let errors: Vec<f64> =
            labels.iter().zip(&predictions).map(|(label, prediction)| (label - prediction).abs()).collect();
        moments.add(&[&labels, &predictions, &errors], Some(&weights));
        Ok(())
    }
}

impl Evaluator for RegressionEvaluator {
    fn metric(&self) -> &'static str {
        self.metric_name.name()
    }

    fn is_larger_better(&self) -> bool {
        matches!(self.metric_name, RegressionMetric::R2 | RegressionMetric::Var)
    }

    fn check_columns(&self, input: &Schema) -> Result<()> {
        schema::find_numbers(input, &self.prediction_col)?;
        self.columns().check(input)
    }

    fn score(&self, frame: &DataFrame) -> Result<f64> {
        let moments = self.columns().select(frame)?.run_scan(&Errors(self.columns()))?;
        if moments.weight() == 0.0 {
            return Err(undefined(self.metric(), NO_ROWS));
        }
        let mean_square =
            |column: usize, around: f64| moments.variance(column) + (moments.mean(column) - around).powi(2);
        let (mse, mean_label) = (mean_square(ABSOLUTE_ERROR, 0.0), moments.mean(LABEL));
        let spread = mean_square(LABEL, if self.through_origin { 0.0 } else { mean_label });
        Ok(match self.metric_name {
            RegressionMetric::Rmse => mse.sqrt(),
            RegressionMetric::Mse => mse,
            RegressionMetric::R2 if spread == 0.0 => return Err(undefined(self.metric(), "the label does not vary")),
            RegressionMetric::R2 => 1.0 - mse / spread,
            RegressionMetric::Mae => moments.mean(ABSOLUTE_ERROR),
            RegressionMetric::Var => mean_square(PREDICTION, mean_label),
        })
    }
}

tindra_core::register! { scan: Errors; }
