//! Fits the stages that need quantiles, which come from all rows or, where that is near enough, from a sample.

use std::ops::Range;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Layout, Partition, Pass, Prepare, Reduce};
use tindra_kernels::columns::quantiles;
use tindra_kernels::random::{Purpose, Stream};
use tindra_model::feature::{Bucketizer, QuantileDiscretizer, RobustScaler, RobustScalerModel, RobustScalerState};
use tindra_model::param::Params;
use tindra_model::vector::{Matrix, VectorInput, numbers};
use tindra_model::{Error, Model, Result, schema};

use crate::Estimator;
use crate::examples::{Accept, Inputs, no_rows, output_schema};

/// With this many rows over the square of the error, the chance that any rank is further off is under one in a
/// million (Dvoretzky, Kiefer and Wolfowitz, 1956).
const SAMPLE_FACTOR: f64 = 7.3;

/// Reads the positions of one vector column, or else columns of numbers.
#[derive(Serialize, Deserialize)]
struct Read(Option<VectorInput>);

impl Layout for Read {
    type Block = Vec<Matrix>;

    fn bytes(block: &Vec<Matrix>) -> usize {
        block.iter().map(|matrix| 8 * matrix.rows() * matrix.width()).sum()
    }
}

impl Prepare for Read {
    fn prepare(&self, batches: &mut dyn Iterator<Item = Result<RecordBatch>>) -> Result<Vec<Matrix>> {
        let read = |batch: RecordBatch| match &self.0 {
            Some(vectors) => vectors.read(batch.column(0)),
            None => batch.columns().iter().map(|column| numbers(column)).collect::<Result<_>>().map(Matrix),
        };
        batches.map(|batch| read(batch?)).collect()
    }
}

#[derive(Serialize, Deserialize)]
struct Gather {
    columns: Range<usize>,
    rate: f64,
    /// Left out, as NaN is.
    missing: f64,
}

impl Reduce for Gather {
    /// For each column, its values in runs.
    type Output = Vec<Vec<Vec<f64>>>;

    fn zero(&self) -> Self::Output {
        vec![vec![]; self.columns.len()]
    }

    fn merge(&self, columns: &mut Self::Output, later: Self::Output) -> Result<()> {
        columns.iter_mut().zip(later).for_each(|(runs, later)| runs.extend(later));
        Ok(())
    }
}

impl Pass for Gather {
    type Block = Vec<Matrix>;
    type Scratch = ();

    fn add(&self, columns: &mut Self::Output, block: &Vec<Matrix>, at: Partition, _: &mut ()) -> Result<()> {
        let draws = Stream::new(0, Purpose::Quantiles);
        for (runs, column) in columns.iter_mut().zip(self.columns.clone()) {
            let mut values = block.iter().map(|matrix| &matrix.0[column][..]).collect::<Vec<_>>().concat();
            let mut positions = at.first_row..;
            if self.rate < 1.0 {
                values.retain(|_| positions.next().is_some_and(|position| draws.unit(position) < self.rate));
                values.shrink_to_fit();
            }
            values.retain(|&value| !value.is_nan() && value != self.missing);
            runs.push(values);
        }
        Ok(())
    }
}

/// For each column, its quantiles at the probabilities listed for it. `describe` names one that has no values.
fn find(
    selected: &DataFrame,
    read: Read,
    (missing, relative_error): (f64, f64),
    probabilities: &[Vec<f64>],
    describe: impl Fn(usize) -> String,
) -> Result<Vec<Vec<f64>>> {
    let (rows, session, mut found) = (selected.prepare(read)?, selected.session(), vec![]);
    if rows.rows() == 0 {
        return Err(no_rows());
    }
    let sampled = (SAMPLE_FACTOR / relative_error.powi(2)).min(rows.rows() as f64);
    let at_once = (rows.output_budget() * session.threads() / (16 * sampled as usize)).clamp(1, 4 * session.threads());
    let rate = sampled / rows.rows() as f64;
    for first in (0..probabilities.len()).step_by(at_once) {
        let columns = first..probabilities.len().min(first + at_once);
        let mut gathered = rows.run(&Gather { columns: columns.clone(), rate, missing })?;
        // A column that is mostly missing needs more of its rows for as many values.
        for (runs, column) in gathered.iter_mut().zip(columns).filter(|_| rate < 1.0) {
            let count = runs.iter().map(Vec::len).sum::<usize>() as f64;
            if count < 0.9 * sampled {
                let again = Gather { columns: column..column + 1, rate: rate * sampled / count, missing };
                *runs = rows.run(&again)?.remove(0);
            }
        }
        let select = |(runs, probabilities): (Vec<Vec<f64>>, &Vec<f64>)| quantiles(&mut runs.concat(), probabilities);
        for column in
            session.install(|| gathered.into_par_iter().zip(&probabilities[first..]).map(select).collect::<Vec<_>>())
        {
            found.push(column.ok_or_else(|| no_values(&describe(found.len())))?);
        }
    }
    Ok(found)
}

pub(super) fn no_values(what: &str) -> Error {
    Error::data(format!("{what} has no values to learn from; drop it or fill it"))
}

/// The quantiles of columns of numbers. `limits` are the value that stands for a missing one, and the relative error.
pub(super) fn of_columns(
    frame: &DataFrame,
    names: &[&String],
    limits: (f64, f64),
    probabilities: &[Vec<f64>],
) -> Result<Vec<Vec<f64>>> {
    find(&frame.select_unassembled(names)?, Read(None), limits, probabilities, |nth| format!("column {:?}", names[nth]))
}

impl Estimator for RobustScaler {
    type Model = RobustScalerModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, [])
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        let (inputs, selected) = Inputs::select(frame, &self.input_col, None, None, Accept::Missing)?;
        let (probabilities, describe) =
            (vec![vec![self.lower, 0.5, self.upper]; inputs.width()], |j| inputs.vectors.describe(j, inputs.width()));
        let found = find(
            &selected,
            Read(Some(inputs.vectors.clone())),
            (f64::NAN, self.relative_error),
            &probabilities,
            describe,
        )?;
        if let Some(j) = found.iter().position(|three| !three.iter().all(|value| value.is_finite())) {
            return Err(Error::data(format!("{} has an infinite quantile; drop those rows first", describe(j))));
        }
        let (median, range) = found.iter().map(|three| (three[1], three[2] - three[0])).unzip();
        Ok(Self::Model::new(self.clone(), RobustScalerState { median, range }))
    }
}

fn bucketizer(stage: &QuantileDiscretizer, mut splits: Vec<Vec<f64>>) -> Bucketizer {
    let mut model =
        Bucketizer::many(stage.input_cols.clone(), stage.output_cols.clone()).handle_invalid(stage.handle_invalid);
    (model.input_col, model.output_col) = (stage.input_col.clone(), stage.output_col.clone());
    if stage.input_col.is_some() { model.splits(splits.remove(0)) } else { model.splits_array(splits) }
}

impl Estimator for QuantileDiscretizer {
    type Model = Bucketizer;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        let steps = bucketizer(self, vec![vec![f64::NEG_INFINITY, f64::INFINITY]; self.columns().count()])
            .steps(&input.schema())?;
        schema::append(&input.schema(), steps.into_iter().filter_map(|step| step.output))
    }

    fn train(&self, frame: &DataFrame) -> Result<Bucketizer> {
        let names: Vec<&String> = self.columns().map(|(input, _)| input).collect();
        let inner = |nth: usize| {
            let buckets = self.num_buckets_array.get(nth).copied().unwrap_or(self.num_buckets);
            (1..buckets).map(|bucket| bucket as f64 / buckets as f64).collect()
        };
        let probabilities: Vec<Vec<f64>> = (0..names.len()).map(inner).collect();
        let with_ends = |(inner, name): (Vec<f64>, &&String)| {
            let (wanted, inner) = (inner.len() + 1, inner.into_iter().map(|split| split + 0.0));
            let mut splits: Vec<f64> = [f64::NEG_INFINITY].into_iter().chain(inner).chain([f64::INFINITY]).collect();
            splits.dedup();
            if splits.len() <= wanted {
                tindra_core::warning!(
                    "{}: column {name:?} gets {} buckets, not {wanted}, as some quantiles are equal",
                    self.type_name(),
                    splits.len() - 1
                );
            }
            splits
        };
        let found = of_columns(frame, &names, (f64::NAN, self.relative_error), &probabilities)?;
        Ok(bucketizer(self, found.into_iter().zip(&names).map(with_ends).collect()))
    }
}

tindra_core::register! { prepare: Read; pass: Gather; }
