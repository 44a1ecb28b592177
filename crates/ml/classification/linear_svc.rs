//! The hinge has a corner, so the fit follows the optimum of a rounded one as that is made sharper.

use arrow::datatypes::Schema;
use tindra_core::DataFrame;
use tindra_kernels::linear::Loss;
use tindra_model::classification::{LinearSVC, LinearSVCModel};
use tindra_model::{Error, Result};

use super::Classes;
use crate::Estimator;
use crate::examples::output_schema;
use crate::linear::{Labels, Objective, Penalty, Training};
use crate::traits::share_work;

/// The width of the corner at each stage.
const WIDTHS: [f64; 4] = [0.25, 0.04, 0.006, 0.001];
/// The tolerance of a stage that only leads to the next.
const ROUGH: f64 = 3e-3;

fn prepare(stage: &LinearSVC, frame: &DataFrame) -> Result<Training> {
    let labels = Labels::Classes(Classes::of(frame, &stage.label_col)?);
    let training =
        Training::new(frame, &stage.features_col, [Some(&stage.label_col), stage.weight_col.as_ref(), None], labels)?;
    match training.labels.class_weights.len() {
        seen @ 3.. => Err(Error::data(format!(
            "the label {:?} goes up to {}, but this takes two classes, 0 and 1; index it with a StringIndexer, or use LogisticRegression",
            stage.label_col,
            seen - 1
        ))),
        _ => Ok(training),
    }
}

fn solve(stage: &LinearSVC, training: &Training) -> Result<LinearSVCModel> {
    let penalty = Penalty::elastic_net(stage.reg_param, 0.0, training.units(stage.standardization));
    let mut objective = Objective::new(training, Loss::SoftHinge(WIDTHS[0]), 1, stage.fit_intercept, &penalty);
    let (mut point, mut history) = (objective.warmed(objective.start(&[0.0]), stage.max_iter)?, vec![]);
    for (nth, width) in WIDTHS[..WIDTHS.len() - 1].iter().enumerate() {
        objective.loss = Loss::SoftHinge(*width);
        let found = objective
            .minimise(point, ((stage.max_iter - history.len()) / (WIDTHS.len() - nth), stage.tol.max(ROUGH)))?;
        history.extend(&found.history[..found.history.len() - 1]);
        point = found.point;
    }
    objective.loss = Loss::SoftHinge(WIDTHS[WIDTHS.len() - 1]);
    let mut found = objective.minimise(point, (stage.max_iter - history.len(), stage.tol))?;
    found.history.splice(..0, history);
    Ok(LinearSVCModel::new(stage.clone(), objective.state("LinearSVC", &found)?))
}

impl Estimator for LinearSVC {
    type Model = LinearSVCModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, self.weight_col.iter().chain([&self.label_col]))
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        solve(self, &prepare(self, frame)?)
    }

    /// Candidates that read the same columns share the prepared rows.
    fn train_many(
        candidates: &[&Self],
        frame: &DataFrame,
        each: &mut dyn FnMut(usize, Self::Model) -> Result<()>,
    ) -> Result<()> {
        let columns = |stage: &Self| (stage.features_col.clone(), stage.label_col.clone(), stage.weight_col.clone());
        share_work(candidates, columns, |stage| prepare(stage, frame), solve, each)
    }
}
