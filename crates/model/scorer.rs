//! Scores a saved pipeline on batches and on single records, with no query engine.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions, new_empty_array};
use arrow::compute::filter;
use arrow::datatypes::{Field, Schema, SchemaRef};

use crate::format::SavedStage;
use crate::{Datum, Error, ErrorKind, Model, Result, Step, schema, stages};

/// Stages that only hold others.
const CONTAINERS: [&str; 3] = ["PipelineModel", "CrossValidatorModel", "TrainValidationSplitModel"];

fn collect_models(saved: &SavedStage, models: &mut Vec<Box<dyn Model>>) -> Result<()> {
    if CONTAINERS.contains(&saved.type_name.as_str()) {
        return saved.stages.iter().try_for_each(|stage| collect_models(stage, models));
    }
    models.push(stages::load(saved).unwrap_or_else(|| {
        let (number, name) = (models.len() + 1, &saved.type_name);
        let message = format!(
            "stage {number} ({name}) cannot run without the query engine; load the model with the tindra crate"
        );
        Err(Error::new(ErrorKind::Format, message))
    })?);
    Ok(())
}

/// A step, with the places of its columns.
struct Bound {
    stage: String,
    step: Step,
    inputs: Vec<usize>,
    output: Option<usize>,
}

/// A saved model, ready for rows with certain columns. It is `Send` and `Sync`, and scoring takes no lock.
pub struct Scorer {
    /// The given columns, and then those that the steps add.
    columns: Schema,
    given: usize,
    steps: Vec<Bound>,
    outputs: Vec<usize>,
    output_schema: SchemaRef,
}

impl Scorer {
    /// Opens a model file for rows that have the columns of `input`. Only what `outputs` need is computed.
    pub fn load<S: AsRef<str>>(
        path: impl AsRef<Path>,
        input: &Schema,
        outputs: impl IntoIterator<Item = S>,
    ) -> Result<Self> {
        let (saved, mut models) = (SavedStage::read(path.as_ref())?, vec![]);
        collect_models(&saved, &mut models).map_err(|error| error.context(path.as_ref().display()))?;

        let place = |columns: &Schema, name: &str| columns.index_of(name).map_err(|_| schema::missing(columns, name));
        let (mut columns, mut steps) = (input.clone(), vec![]);
        for (index, model) in models.iter().enumerate() {
            let stage = format!("stage {} ({})", index + 1, model.type_name());
            for step in model.steps(&columns).map_err(|error| error.in_stage(&stage))? {
                let inputs = step.inputs.iter().map(|name| place(&columns, name)).collect::<Result<_>>()?;
                let output = step.output.is_some().then_some(columns.fields().len());
                columns = schema::append(&columns, step.output.clone()).map_err(|error| error.in_stage(&stage))?;
                steps.push(Bound { stage: stage.clone(), step, inputs, output });
            }
        }
        let outputs: Vec<usize> =
            outputs.into_iter().map(|name| place(&columns, name.as_ref())).collect::<Result<_>>()?;
        let mut needed: HashSet<usize> = outputs.iter().copied().collect();
        steps.reverse();
        steps.retain(|bound| {
            let is_needed = bound.output.is_none_or(|output| needed.contains(&output));
            needed.extend(bound.inputs.iter().filter(|_| is_needed));
            is_needed
        });
        steps.reverse();
        let fields: Vec<Field> =
            outputs.iter().map(|&output| columns.field(output).clone().with_nullable(true)).collect();
        Ok(Self { columns, given: input.fields().len(), steps, outputs, output_schema: Arc::new(Schema::new(fields)) })
    }

    /// The columns that scoring gives.
    pub fn output_schema(&self) -> &SchemaRef {
        &self.output_schema
    }

    /// Scores a batch, whose columns are found by name. Rows that the model skips are left out.
    pub fn score_batch(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut columns: Vec<Option<ArrayRef>> = vec![None; self.columns.fields().len()];
        for (column, field) in columns.iter_mut().zip(self.columns.fields()).take(self.given) {
            let (name, wanted) = (field.name(), field.data_type());
            let found = batch.column_by_name(name).ok_or_else(|| schema::missing(batch.schema_ref(), name))?;
            if !found.data_type().equals_datatype(wanted) {
                let found = found.data_type();
                return Err(Error::schema(format!(
                    "column {name:?} is {found}, but the scorer was made for {wanted}; cast it"
                )));
            }
            *column = Some(found.clone());
        }
        let mut rows = batch.num_rows();
        for Bound { stage, step, inputs, output } in &self.steps {
            if rows == 0 {
                break;
            }
            let inputs: Vec<ArrayRef> = inputs.iter().filter_map(|&input| columns[input].clone()).collect();
            let computed = (step.function)(&inputs).map_err(|error| error.in_stage(stage))?;
            if let Some(output) = output {
                columns[*output] = Some(computed);
                continue;
            }
            rows = computed.as_boolean().true_count();
            for column in columns.iter_mut().flatten() {
                *column = filter(column, computed.as_boolean())?;
            }
        }
        let column = |&output: &usize| {
            columns[output].clone().unwrap_or_else(|| new_empty_array(self.columns.field(output).data_type()))
        };
        let options = RecordBatchOptions::new().with_row_count(Some(rows)).with_match_field_names(false);
        Ok(RecordBatch::try_new_with_options(
            self.output_schema.clone(),
            self.outputs.iter().map(column).collect(),
            &options,
        )?)
    }

    /// Scores one record, which has a value for each input column in order. `None` if the model skips it.
    pub fn score_record(&self, record: &[Datum]) -> Result<Option<Vec<Datum>>> {
        if record.len() != self.given {
            return Err(Error::schema(format!(
                "the record has {} values, but the scorer takes {}",
                record.len(),
                self.given
            )));
        }
        if let Some((value, field)) =
            record.iter().zip(self.columns.fields()).find(|(value, field)| !value.suits(field.data_type()))
        {
            return Err(Error::data(format!(
                "column {:?} is {}, which cannot hold {value:?}",
                field.name(),
                field.data_type()
            )));
        }
        let mut added = vec![Datum::Null; self.columns.fields().len() - self.given];
        for Bound { stage, step, inputs, output } in &self.steps {
            let values: Vec<&Datum> =
                inputs.iter().map(|&input| record.get(input).unwrap_or_else(|| &added[input - self.given])).collect();
            let as_batch = || {
                let array = |(value, &input): (&&Datum, &usize)| value.to_array(self.columns.field(input));
                let computed = (step.function)(&values.iter().zip(inputs).map(array).collect::<Result<Vec<_>>>()?)?;
                Datum::of(&computed, step.output.as_ref().map_or("", |field| field.name()))
            };
            let shortcut = step.shortcut.as_ref().and_then(|shortcut| shortcut(&values));
            match (shortcut.map_or_else(as_batch, Ok).map_err(|error| error.in_stage(stage))?, output) {
                (computed, Some(output)) => added[output - self.given] = computed,
                (Datum::Boolean(true), None) => {}
                (_, None) => return Ok(None),
            }
        }
        let value = |&output: &usize| record.get(output).unwrap_or_else(|| &added[output - self.given]).clone();
        Ok(Some(self.outputs.iter().map(value).collect()))
    }
}

impl std::fmt::Debug for Scorer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_list().entries(self.steps.iter().map(|bound| &bound.stage)).finish()
    }
}
