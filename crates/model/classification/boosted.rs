use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use tindra_kernels::tree::boost::BoostLoss;

use super::outputs::{Scores, as_scores, outputs_of, probabilistic};
use crate::param::ParamMap;
use crate::tree::{BoostedState, boost_params};
use crate::{Fitted, Learned, Result, Step, Task};

crate::choices! {
    /// What boosting lowers for classes.
    pub enum ClassLoss {
        /// Twice the log loss.
        Logistic = "logistic",
    }
}

impl From<ClassLoss> for BoostLoss {
    fn from(_: ClassLoss) -> Self {
        Self::Classes(2)
    }
}

probabilistic! {
    boost_params,
    /// Gradient-boosted trees for classes. With two there is one tree a round, as in Spark; with more, one for each
    /// class. The probabilities are in proportion to the exponentials of the raw prediction.
    GBTClassifier {
        /// What boosting lowers.
        loss_type: ClassLoss = ClassLoss::Logistic;
    }
}

/// A fitted [`GBTClassifier`].
pub type GBTClassificationModel = Fitted<GBTClassifier>;

impl Learned for GBTClassifier {
    const MODEL_NAME: &'static str = "GBTClassificationModel";
    const TASK: Option<Task> = Some(Task::Classification);
    type State = BoostedState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        outputs_of!(self).unfitted(input, &self.label_col)
    }

    fn is_sound(&self, state: &BoostedState) -> bool {
        state.is_sound()
    }

    fn steps(&self, state: &Arc<BoostedState>, input: &Schema) -> Result<Vec<Step>> {
        let (vectors, trees, margins) = (state.input(input, &self.features_col)?, state.clone(), state.trees.len());
        outputs_of!(self).steps(margins.max(2), state.labels.as_deref(), Scores::Logarithms(1.0), |raw| {
            vectors.dense_step(raw, move |columns| Ok(as_scores(trees.margins(columns)?, margins)))
        })
    }

    fn attributes(&self, state: &BoostedState) -> ParamMap {
        crate::attributes! { num_classes: state.trees.len().max(2) }.into_iter().chain(state.attributes()).collect()
    }
}
