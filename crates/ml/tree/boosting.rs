//! Boosted trees: for each tree a pass for each level, and for each round one for the loss.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::datatypes::Schema;
use serde::{Deserialize, Serialize};
use tindra_core::pass::{Layout, Partition, Pass, Prepared, Reduce, Refine, Scratch};
use tindra_core::{DataFrame, MakeSteps};
use tindra_kernels::tree::OpenNode;
use tindra_kernels::tree::bins::Bins;
use tindra_kernels::tree::boost::{BoostLoss, BoostRows, Ensemble, Residuals, Workspace};
use tindra_model::tree::{BoostSettings, BoostSummary, BoostedState};
use tindra_model::vector::finite_numbers;
use tindra_model::{Error, Result, Step};

use super::binning::{self, unknown_category};
use super::growing::add_histograms;
use crate::classification::Classes;
use crate::examples::{Examples, no_rows, too_large};

#[derive(Clone, Serialize, Deserialize)]
struct Encode {
    bins: Vec<Bins>,
    names: Vec<String>,
    classes: Option<Classes>,
}

impl Layout for Encode {
    type Block = BoostRows;

    fn bytes(rows: &BoostRows) -> usize {
        rows.bytes()
    }
}

impl Refine for Encode {
    type Input = Vec<Examples>;

    fn refine(&self, block: Vec<Examples>, at: Partition) -> Result<BoostRows> {
        let mut rows = BoostRows::new(&self.bins, at.first_row, at.rows);
        for Examples { features, labels, weights } in block {
            self.classes
                .iter()
                .try_for_each(|classes| labels.iter().try_for_each(|&label| classes.index(label).map(drop)))?;
            let pushed = rows.push(&self.bins, &features.columns(), &labels, weights.as_deref());
            pushed.map_err(|unknown| unknown_category(unknown, &self.names, &self.bins))?;
        }
        Ok(rows)
    }
}

/// What the rounds so far have left.
#[derive(Serialize, Deserialize)]
struct Measure(Arc<Ensemble>);

impl Reduce for Measure {
    type Output = Residuals;

    fn zero(&self) -> Residuals {
        Residuals::default()
    }

    fn merge(&self, left: &mut Residuals, later: Residuals) -> Result<()> {
        *left = Residuals {
            loss: left.loss + later.loss,
            weight: left.weight + later.weight,
            largest: left.largest.max(later.largest),
        };
        Ok(())
    }
}

impl Pass for Measure {
    type Block = BoostRows;
    type Scratch = Workspace;

    fn add(&self, left: &mut Residuals, rows: &BoostRows, _: Partition, workspace: &mut Workspace) -> Result<()> {
        self.merge(left, self.0.catch_up(rows, workspace))
    }
}

/// The histograms of some nodes of the growing tree.
#[derive(Serialize, Deserialize)]
struct Level {
    ensemble: Arc<Ensemble>,
    places: Vec<OpenNode>,
}

impl Reduce for Level {
    type Output = Vec<Vec<i64>>;

    fn zero(&self) -> Self::Output {
        vec![vec![0; self.ensemble.histogram_size()]; self.places.len()]
    }

    fn merge(&self, histograms: &mut Self::Output, later: Self::Output) -> Result<()> {
        add_histograms(histograms, &later);
        Ok(())
    }
}

impl Pass for Level {
    type Block = BoostRows;
    type Scratch = Workspace;
    const ANY_ORDER: bool = true;

    fn add(
        &self,
        histograms: &mut Self::Output,
        rows: &BoostRows,
        _: Partition,
        workspace: &mut Workspace,
    ) -> Result<()> {
        self.ensemble.accumulate(rows, workspace, &self.places, histograms);
        Ok(())
    }
}

/// Training or validation rows.
struct Set {
    rows: Prepared<BoostRows>,
    workspaces: Scratch<Workspace>,
}

impl Set {
    fn new(examples: Prepared<Vec<Examples>>, encode: &Encode) -> Result<Self> {
        let rows = examples.refine(encode.clone())?;
        Ok(Self { workspaces: rows.scratch(), rows })
    }

    fn measure(&self, ensemble: &Arc<Ensemble>) -> Result<Residuals> {
        Some(self.rows.run_with(&Measure(ensemble.clone()), &self.workspaces)?)
            .filter(|left| left.loss.is_finite())
            .ok_or_else(too_large)
    }

    /// The newest nodes go first, which bounds the histograms that wait for their children.
    fn grow_tree(&self, ensemble: &mut Arc<Ensemble>, largest_residual: f64) -> Result<()> {
        let mut pending = vec![Arc::make_mut(ensemble).begin(largest_residual)];
        let at_once = (self.rows.output_budget() / 4 / (8 * ensemble.histogram_size())).max(1);
        while !pending.is_empty() {
            let taken = pending.split_off(pending.len().saturating_sub(at_once));
            let places = taken.iter().map(|node| node.place).collect();
            let histograms = self.rows.run_with(&Level { ensemble: ensemble.clone(), places }, &self.workspaces)?;
            pending.extend(Arc::make_mut(ensemble).advance(taken.into_iter().zip(histograms).collect()));
        }
        Arc::make_mut(ensemble).end();
        Ok(())
    }
}

/// The rows whose mark in a column of booleans is `wanted`.
#[derive(Serialize, Deserialize)]
struct Marked {
    column: String,
    wanted: bool,
}

impl MakeSteps for Marked {
    fn steps(self: Arc<Self>, _: &Schema) -> Result<Vec<Step>> {
        Ok(vec![Step::filter(vec![self.column.clone()], move |inputs: &[ArrayRef]| {
            let marks = finite_numbers(&inputs[0], "validation", &self.column)?;
            Ok(Arc::new(marks.iter().map(|&mark| (mark != 0.0) == self.wanted).collect::<BooleanArray>()))
        })])
    }
}

/// The rounds that Spark keeps, given the validation losses so far, and whether it would go on.
fn best_rounds(losses: &[f64], tolerance: f64) -> (usize, bool) {
    let mut best = 0;
    for (round, &loss) in losses.iter().enumerate().skip(1) {
        if losses[best] - loss < tolerance * loss.max(0.01) {
            return (best + 1, false);
        }
        best = if loss < losses[best] { round } else { best };
    }
    (best + 1, true)
}

/// One state for each number of `rounds`; more rounds only add to fewer.
pub(super) fn boost(settings: &BoostSettings, rounds: &[usize], frame: &DataFrame) -> Result<Vec<BoostedState>> {
    let (is_classifier, most) =
        (matches!(settings.loss, BoostLoss::Classes(_)), rounds.iter().copied().max().unwrap_or(0));
    let part = |wanted| {
        settings.validation.as_ref().map_or_else(
            || Ok(frame.clone()),
            |(column, _)| frame.apply_all("validation", Marked { column: column.clone(), wanted }),
        )
    };
    let within = |error: Error, which: &str| match &settings.validation {
        Some((column, _)) => error.context(format!("among the rows for which {column:?} is {which}")),
        None => error,
    };
    let surveyed =
        binning::survey(&settings.trees, is_classifier, &part(false)?).map_err(|error| within(error, "false"))?;
    let classes = surveyed.classes.clone().map(|classes| Classes { bound: surveyed.prior.len(), ..classes });
    let loss = classes.as_ref().map_or(settings.loss, |classes| BoostLoss::Classes(classes.bound));
    let encode = Encode { bins: surveyed.grower.bins.clone(), names: surveyed.feature_names, classes };
    let training = Set::new(surveyed.examples, &encode)?;
    let validation = settings.validation.as_ref().map(|(column, tolerance)| {
        let (inputs, selected) = binning::select(&settings.trees, &part(true)?)?;
        match Set::new(selected.prepare(inputs)?, &encode)
            .map_err(|error| within(error, "true, which may have only the classes of the others"))?
        {
            set if set.rows.rows() == 0 => {
                Err(Error::data(format!("column {column:?} marks no row for validation; mark some, or leave it out")))
            }
            set => Ok((set, *tolerance)),
        }
    });
    let validation = validation.transpose()?;

    let largest_weight = settings.trees.weight_col.as_ref().map(|_| surveyed.largest_weight);
    let mut ensemble = Arc::new(Ensemble::new(surveyed.grower, loss, settings.step_size, largest_weight));
    let (mut losses, progress) = (BoostSummary::default(), frame.session().progress("boosting rounds", most));
    frame.session().install(|| {
        let mut left = training.measure(&ensemble)?;
        while losses.training_loss.len() < most
            && validation.as_ref().is_none_or(|(_, tolerance)| best_rounds(&losses.validation_loss, *tolerance).1)
        {
            (0..loss.outputs()).try_for_each(|_| training.grow_tree(&mut ensemble, left.largest))?;
            left = training.measure(&ensemble)?;
            losses.training_loss.push(left.loss / left.weight);
            if let Some((set, _)) = &validation {
                let left = Some(set.measure(&ensemble)?)
                    .filter(|left| left.weight > 0.0)
                    .ok_or_else(|| within(no_rows(), "true"))?;
                losses.validation_loss.push(left.loss / left.weight);
            }
            progress.advance(1);
        }
        Ok::<_, Error>(())
    })?;

    let (trees, labels) = (ensemble.finish(), encode.classes.and_then(|classes| classes.names));
    let state = |&rounds: &usize| {
        let first = |losses: &[f64], count: usize| losses[..count.min(losses.len())].to_vec();
        let kept = validation
            .as_ref()
            .map_or(rounds, |(_, tolerance)| best_rounds(&first(&losses.validation_loss, rounds), *tolerance).0);
        let summary = BoostSummary {
            training_loss: first(&losses.training_loss, kept),
            validation_loss: first(&losses.validation_loss, kept),
        };
        BoostedState::new(
            encode.names.clone(),
            loss.outputs(),
            labels.clone(),
            &trees[..kept * loss.outputs()],
            summary,
        )
    };
    Ok(rounds.iter().map(state).collect())
}

tindra_core::register! { refine: Encode; pass: Measure, Level; steps: Marked; }
