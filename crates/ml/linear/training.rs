//! The prepared rows, and what one pass tells of them.

use arrow::array::RecordBatch;
use arrow::buffer::ScalarBuffer;
use serde::{Deserialize, Serialize};
use tindra_core::pass::{Layout, Partition, Pass, Prepare, Prepared, Reduce};
use tindra_core::{DataFrame, Session};
use tindra_kernels::columns::quantiles;
use tindra_kernels::linear::Family;
use tindra_kernels::moments::{Moments, Order};
use tindra_kernels::spread::Spread;
use tindra_model::vector::{Vectors, finite_numbers};
use tindra_model::{Error, Result};

use crate::classification::{Classes, add_at};
use crate::examples::{Accept, Examples, Inputs};
use crate::feature::check_spread;

/// The most that a standard deviation may be of the median distance from the median, in a sample of this many rows.
const MAX_SPREAD: f64 = 5e6;
const SAMPLED_ROWS: u64 = 128;

/// What the labels must be.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Labels {
    Any,
    Classes(Classes),
    /// Those of a generalised linear model, in this column. It needs dense features.
    OfFamily(String, Family),
}

pub(super) struct Batch {
    pub examples: Examples<Vectors>,
    pub offsets: Option<ScalarBuffer<f64>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Read {
    inputs: Inputs,
    labels: Labels,
    offset: Option<String>,
}

impl Layout for Read {
    type Block = Vec<Batch>;

    fn bytes(block: &Vec<Batch>) -> usize {
        block.iter().map(|Batch { examples, .. }| examples.features.bytes() + 24 * examples.labels.len()).sum()
    }
}

impl Prepare for Read {
    fn prepare(&self, batches: &mut dyn Iterator<Item = Result<RecordBatch>>) -> Result<Vec<Batch>> {
        let read = |batch: RecordBatch| {
            let mut examples = self.inputs.read_any(&batch)?;
            if matches!(self.labels, Labels::OfFamily(..)) {
                examples.features = Vectors::Dense(examples.features.into_dense(&self.inputs.vectors.name)?);
            }
            let offsets =
                self.offset.as_ref().map(|name| finite_numbers(batch.column(batch.num_columns() - 1), "offset", name));
            Ok(Batch { examples, offsets: offsets.transpose()? })
        };
        batches.map(|batch| read(batch?)).collect()
    }
}

/// What the rows show of their labels.
#[derive(Serialize, Deserialize)]
pub(crate) struct LabelSpread {
    pub moments: Moments,
    /// Up to the highest class that a row has.
    pub class_weights: Vec<f64>,
}

impl Reduce for Read {
    type Output = (Spread, LabelSpread);

    fn zero(&self) -> Self::Output {
        (
            Spread::new(self.inputs.width(), false),
            LabelSpread { moments: Moments::new(Order::Variances), class_weights: vec![] },
        )
    }

    fn merge(&self, (features, labels): &mut Self::Output, later: Self::Output) -> Result<()> {
        features.merge(later.0);
        labels.moments.merge(later.1.moments);
        later
            .1
            .class_weights
            .into_iter()
            .enumerate()
            .for_each(|(class, weight)| add_at(&mut labels.class_weights, class, weight));
        Ok(())
    }
}

impl Pass for Read {
    type Block = Vec<Batch>;
    type Scratch = ();

    fn add(&self, (features, labels): &mut Self::Output, block: &Vec<Batch>, _: Partition, _: &mut ()) -> Result<()> {
        for Batch { examples, .. } in block {
            features.add(&examples.features.view(), examples.weights.as_deref());
            labels.moments.add(&[&examples.labels], examples.weights.as_deref());
            for (row, &label) in examples.labels.iter().enumerate() {
                match &self.labels {
                    Labels::Classes(classes) => {
                        add_at(&mut labels.class_weights, classes.index(label)?, examples.weight(row))
                    }
                    Labels::OfFamily(name, family) if let Some(allowed) = family.refusal(label) => {
                        return Err(Error::data(format!(
                            "the label column {name:?} has {label}, but this family's labels are {allowed}; choose another family"
                        )));
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }
}

/// Dense features at rows this far apart.
#[derive(Serialize, Deserialize)]
struct EveryNth(u64);

impl Reduce for EveryNth {
    type Output = Vec<Vec<f64>>;

    fn zero(&self) -> Self::Output {
        vec![]
    }

    fn merge(&self, rows: &mut Self::Output, later: Self::Output) -> Result<()> {
        rows.extend(later);
        Ok(())
    }
}

impl Pass for EveryNth {
    type Block = Vec<Batch>;
    type Scratch = ();

    fn add(&self, rows: &mut Self::Output, block: &Vec<Batch>, at: Partition, _: &mut ()) -> Result<()> {
        let mut first = at.first_row;
        for Batch { examples, .. } in block {
            if let Vectors::Dense(matrix) = &examples.features {
                rows.extend(
                    ((first.next_multiple_of(self.0) - first) as usize..matrix.rows())
                        .step_by(self.0 as usize)
                        .map(|row| matrix.row(row)),
                );
            }
            first += examples.labels.len() as u64;
        }
        Ok(())
    }
}

/// Fails if a few values dwarf the rest of a feature, whose part in the fit rounding would then hide.
fn check_outliers(sample: &[Vec<f64>], spread: &Spread, names: &[String]) -> Result<()> {
    let median = |values: &mut [f64]| quantiles(values, &[0.5]).map(|found| found[0]);
    for (j, name) in names.iter().enumerate().take_while(|_| !sample.is_empty()) {
        let mut values: Vec<f64> = sample.iter().map(|row| row[j]).collect();
        let middle = median(&mut values).unwrap_or_default();
        values.iter_mut().for_each(|value| *value = (*value - middle).abs());
        if let Some(typical) =
            median(&mut values).filter(|&typical| typical > 0.0 && spread.variance(j).sqrt() > MAX_SPREAD * typical)
        {
            return Err(Error::data(format!(
                "feature {name:?} is mostly within {typical:.1e} of {middle}, but has outliers that give it a standard deviation of {:.1e}; remove them if they stand for missing values, or take logarithms",
                spread.variance(j).sqrt()
            )));
        }
    }
    Ok(())
}

pub(crate) struct Training {
    pub(super) session: Session,
    pub(super) rows: Prepared<Vec<Batch>>,
    pub(super) is_sparse: bool,
    pub(super) classes: Option<Classes>,
    pub names: Vec<String>,
    pub spread: Spread,
    pub labels: LabelSpread,
}

impl Training {
    /// `others` are the label, the weight and the offset.
    pub fn new(frame: &DataFrame, features: &str, others: [Option<&String>; 3], labels: Labels) -> Result<Self> {
        let (inputs, selected) = Inputs::select_with(frame, features, others, Accept::Finite)?;
        let is_dense = matches!(labels, Labels::OfFamily(..));
        if is_dense {
            inputs.check_covariances(4)?;
        }
        let (names, is_sparse) = (inputs.feature_names(), inputs.vectors.is_sparse && !is_dense);
        let classes = if let Labels::Classes(classes) = &labels { Some(classes.clone()) } else { None };
        let read = Read { inputs, labels, offset: others[2].cloned() };
        let rows = selected.prepare(read.clone())?;
        let (spread, labels) = rows.run(&read)?;
        check_spread(&spread)?;
        if !is_sparse {
            check_outliers(&rows.run(&EveryNth(rows.rows().div_ceil(SAMPLED_ROWS)))?, &spread, &names)?;
        }
        classes.iter().for_each(|classes| classes.warn_of_gaps(&labels.class_weights));
        Ok(Self { session: frame.session().clone(), rows, is_sparse, classes, names, spread, labels })
    }

    pub fn row_count(&self) -> u64 {
        self.rows.rows()
    }

    /// The weight of each class, whether or not a row has it.
    pub fn class_weights(&self) -> Vec<f64> {
        let mut weights = self.labels.class_weights.clone();
        weights.resize(self.classes.as_ref().map_or(0, |classes| classes.count(weights.len())), 0.0);
        weights
    }

    /// What each coefficient is multiplied by in a penalty.
    pub fn units(&self, standardization: bool) -> Vec<f64> {
        (0..self.names.len()).map(|j| if standardization { self.spread.sample_std(j) } else { 1.0 }).collect()
    }
}

tindra_core::register! { prepare: Read; pass: Read, EveryNth; }
