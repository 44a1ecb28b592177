//! Which classes are taken for which.

use std::collections::BTreeMap;
use std::fmt;

use arrow::array::RecordBatch;
use ndarray::Array2;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Reduce, Scan};
use tindra_model::{Error, Result, schema};

use super::{MulticlassClassificationEvaluator, Scored, key};

/// The most classes in a matrix.
const MAX_CLASSES: usize = 1000;

/// The weight of the rows with each label and prediction. It prints as a table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ConfusionMatrix {
    /// Each class that is a label or a prediction, ascending: its name if the column was indexed, or else its number.
    pub classes: Vec<String>,
    /// A row for each label and a column for each prediction.
    pub counts: Array2<f64>,
}

#[derive(Serialize, Deserialize)]
struct Pairs(Scored);

impl Reduce for Pairs {
    type Output = BTreeMap<[u64; 2], f64>;

    fn zero(&self) -> Self::Output {
        BTreeMap::new()
    }

    fn merge(&self, pairs: &mut Self::Output, later: Self::Output) -> Result<()> {
        later.into_iter().for_each(|(pair, weight)| *pairs.entry(pair).or_default() += weight);
        check_classes(pairs.len().isqrt())
    }
}

impl Scan for Pairs {
    fn add(&self, pairs: &mut Self::Output, batch: &RecordBatch) -> Result<()> {
        let ((labels, weights), predictions) = (self.0.labels_and_weights(batch)?, self.0.predictions(batch)?);
        for ((&label, &prediction), weight) in labels.iter().zip(&predictions).zip(&weights) {
            *pairs.entry([key(label), key(prediction)]).or_default() += weight;
        }
        Ok(())
    }
}

fn check_classes(count: usize) -> Result<()> {
    match count {
        ..=MAX_CLASSES => Ok(()),
        _ => Err(Error::data(format!(
            "there are over {MAX_CLASSES} classes, too many for a confusion matrix; merge the rare ones"
        ))),
    }
}

impl MulticlassClassificationEvaluator {
    /// Counts the rows by this evaluator's label and prediction columns.
    pub fn confusion_matrix(&self, frame: &DataFrame) -> Result<ConfusionMatrix> {
        let (columns, input) = (Scored::new(&self.label_col, &self.prediction_col, &self.weight_col), frame.schema());
        let names = schema::levels(schema::find_numbers(&input, &self.label_col)?).unwrap_or_default();
        columns.check(&input)?;
        let pairs = columns.select(frame)?.run_scan(&Pairs(columns))?;
        let mut classes: Vec<f64> = pairs.keys().flatten().map(|&class| f64::from_bits(class)).collect();
        classes.sort_unstable_by(f64::total_cmp);
        classes.dedup();
        check_classes(classes.len())?;
        let count = |(label, prediction): (usize, usize)| {
            pairs.get(&[key(classes[label]), key(classes[prediction])]).copied().unwrap_or(0.0)
        };
        let name = |&class: &f64| {
            tindra_model::feature::category_index(class)
                .and_then(|index| names.get(index).cloned())
                .unwrap_or_else(|| class.to_string())
        };
        Ok(ConfusionMatrix {
            counts: Array2::from_shape_fn((classes.len(), classes.len()), count),
            classes: classes.iter().map(name).collect(),
        })
    }
}

impl fmt::Display for ConfusionMatrix {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let names: Vec<String> = self.classes.iter().map(|name| name.escape_debug().to_string()).collect();
        let mut lines = vec![[&["label \\ prediction".to_owned()], &names[..]].concat()];
        lines.extend(
            names
                .iter()
                .zip(self.counts.outer_iter())
                .map(|(name, counts)| [name.clone()].into_iter().chain(counts.iter().map(f64::to_string)).collect()),
        );
        let widths: Vec<usize> = (0..=names.len())
            .map(|column| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0))
            .collect();
        lines.iter().try_for_each(|line| {
            let cells: Vec<String> = line.iter().zip(&widths).map(|(cell, width)| format!("{cell:>width$}")).collect();
            writeln!(formatter, "{}", cells.join("  "))
        })
    }
}

tindra_core::register! { scan: Pairs; }
