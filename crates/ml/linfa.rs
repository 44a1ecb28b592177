//! linfa's estimators as pipeline stages, and frames to and from its datasets. It needs the feature `linfa`.

use std::fmt;
use std::sync::Arc;

use ::linfa::DatasetBase;
use ::linfa::traits::{Fit, PredictInplace};
use arrow::datatypes::Schema;
use ndarray::{Array1, Array2};
use serde_json::Value;
use tindra_core::{DataFrame, Session, column};
use tindra_kernels::columns::{row_count, to_rows};
use tindra_model::format::SavedStage;
use tindra_model::param::{ParamMap, Params};
use tindra_model::schema::{self, Feature, Features};
use tindra_model::vector::{VectorInput, vector_array};
use tindra_model::{Error, ErrorKind, Model, Result, Step};

use crate::Estimator;
use crate::classification::Classes;
use crate::examples::{Accept, Inputs, no_rows};

/// Features with a real label for each row.
pub type Dataset = DatasetBase<Array2<f64>, Array1<f64>>;

type Predict = Arc<dyn Fn(&Array2<f64>) -> Vec<f64> + Send + Sync>;
type Train = Arc<dyn Fn(Dataset, &Classes) -> Result<Predict> + Send + Sync>;

/// All rows of a vector column and a label column, with the features' names.
pub fn to_dataset(frame: &DataFrame, features_col: &str, label_col: &str) -> Result<Dataset> {
    schema::find_numbers(&frame.schema(), label_col)?;
    let (inputs, selected) = Inputs::select(frame, features_col, Some(&label_col.into()), None, Accept::Finite)?;
    let (mut records, mut labels) = (vec![], vec![]);
    for batch in selected.stable().batches()? {
        let examples = inputs.read(&batch?)?;
        records.extend(to_rows(&examples.features.columns()));
        labels.extend_from_slice(&examples.labels);
    }
    let records = Array2::from_shape_vec((labels.len(), inputs.width()), records)
        .map_err(|cause| Error::data(cause.to_string()))?;
    Ok(DatasetBase::new(records, Array1::from(labels)).with_feature_names(inputs.feature_names()))
}

/// A frame with the columns `features` and `label`, and `weight` if the dataset has weights.
pub fn from_dataset(session: &Session, dataset: &Dataset) -> Result<DataFrame> {
    let (width, names) = (dataset.records.ncols(), dataset.feature_names());
    let features = if names.len() == width {
        Features(names.iter().map(Feature::named).collect())
    } else {
        Features::numbered("features", width)
    };
    let mut fields = vec![features.field("features"), schema::number_field("label")];
    let mut columns = vec![
        vector_array(dataset.records.iter().copied().collect(), width, true)?,
        column(dataset.targets.iter().copied()),
    ];
    if let Some(weights) = dataset.weights() {
        fields.push(schema::number_field("weight"));
        columns.push(column(weights.iter().map(|&weight| f64::from(weight))));
    }
    let batch = arrow::array::RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?;
    session.from_batches(batch.schema(), [batch])
}

tindra_model::params! {
    /// The columns of a [`Linfa`] stage.
    pub struct LinfaColumns {
        /// The vector column of features.
        features_col: String = "features", Named;
        /// The column to predict.
        label_col: String = "label", Named;
        /// The column to add.
        prediction_col: String = "prediction", Named;
    }
}

/// A linfa estimator as a stage. It gathers all training rows in memory, and its model cannot be saved.
#[derive(Clone)]
pub struct Linfa {
    columns: LinfaColumns,
    train: Train,
    is_classifier: bool,
}

impl Linfa {
    fn new<P, T, E>(
        params: P,
        is_classifier: bool,
        to_target: fn(f64, &Classes) -> Result<T>,
        to_number: fn(&T) -> f64,
    ) -> Self
    where
        P: Fit<Array2<f64>, Array1<T>, E, Object: PredictInplace<Array2<f64>, Array1<T>> + Send + Sync>
            + Send
            + Sync
            + 'static,
        T: 'static,
        E: std::error::Error + From<::linfa::Error> + 'static,
    {
        let train = move |dataset: Dataset, classes: &Classes| {
            let targets =
                dataset.targets.iter().map(|&label| to_target(label, classes)).collect::<Result<Array1<T>>>()?;
            let model =
                params.fit(&dataset.with_targets(targets)).map_err(|cause| Error::data(format!("linfa: {cause}")))?;
            Ok(Arc::new(move |records: &Array2<f64>| {
                let mut predictions = model.default_target(records);
                model.predict_inplace(records, &mut predictions);
                predictions.iter().map(to_number).collect()
            }) as Predict)
        };
        Self { columns: LinfaColumns::default(), train: Arc::new(train), is_classifier }
    }

    /// A stage from the parameters of a linfa estimator whose targets are `f64`.
    pub fn regressor<P, E>(params: P) -> Self
    where
        P: Fit<Array2<f64>, Array1<f64>, E, Object: PredictInplace<Array2<f64>, Array1<f64>> + Send + Sync>
            + Send
            + Sync
            + 'static,
        E: std::error::Error + From<::linfa::Error> + 'static,
    {
        Self::new(params, false, |label, _| Ok(label), |&prediction| prediction)
    }

    /// A stage from the parameters of one whose targets are `usize`.
    pub fn classifier<P, E>(params: P) -> Self
    where
        P: Fit<Array2<f64>, Array1<usize>, E, Object: PredictInplace<Array2<f64>, Array1<usize>> + Send + Sync>
            + Send
            + Sync
            + 'static,
        E: std::error::Error + From<::linfa::Error> + 'static,
    {
        Self::new(params, true, |label, classes| classes.index(label), |&class| class as f64)
    }

    /// Reads and adds other columns than `features`, `label` and `prediction`.
    #[must_use]
    pub fn columns(self, columns: LinfaColumns) -> Self {
        Self { columns, ..self }
    }
}

impl fmt::Debug for Linfa {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.columns.fmt(formatter)
    }
}

impl Params for Linfa {
    fn type_name(&self) -> &'static str {
        "Linfa"
    }

    fn params(&self) -> ParamMap {
        self.columns.params()
    }

    fn set_param(&mut self, name: &str, value: &Value) -> Result<()> {
        self.columns.set_param(name, value)
    }

    fn check(&self) -> Result<()> {
        self.columns.check()
    }
}

impl Estimator for Linfa {
    type Model = LinfaModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        let (input, LinfaColumns { features_col, label_col, prediction_col }) = (input.schema(), &self.columns);
        schema::find_vectors(&input, features_col)?;
        let levels = schema::levels(schema::find_numbers(&input, label_col)?).filter(|_| self.is_classifier);
        schema::append(&input, [schema::with_levels(schema::number_field(prediction_col), levels.as_deref())])
    }

    fn train(&self, frame: &DataFrame) -> Result<LinfaModel> {
        if !frame.session().is_local() {
            return Err(Error::parameter("a linfa stage needs all rows on one machine; fit it in a local session"));
        }
        let (dataset, classes) = (
            to_dataset(frame, &self.columns.features_col, &self.columns.label_col)?,
            Classes::of(frame, &self.columns.label_col)?,
        );
        let (1.., width) = dataset.records.dim() else { return Err(no_rows()) };
        let (predict, labels) = ((self.train)(dataset, &classes)?, classes.names.filter(|_| self.is_classifier));
        Ok(LinfaModel { columns: self.columns.clone(), width, labels, predict })
    }
}

/// A fitted [`Linfa`].
#[derive(Clone)]
pub struct LinfaModel {
    columns: LinfaColumns,
    width: usize,
    labels: Option<Vec<String>>,
    predict: Predict,
}

impl fmt::Debug for LinfaModel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.columns.fmt(formatter)
    }
}

impl Params for LinfaModel {
    fn type_name(&self) -> &'static str {
        "LinfaModel"
    }

    fn params(&self) -> ParamMap {
        self.columns.params()
    }
}

impl Model for LinfaModel {
    fn steps(&self, input: &Schema) -> Result<Vec<Step>> {
        let (vectors, predict) =
            (VectorInput::new(input, &self.columns.features_col)?.of_width(self.width)?.finite(), self.predict.clone());
        let output = schema::with_levels(schema::number_field(&self.columns.prediction_col), self.labels.as_deref());
        Ok(vec![vectors.dense_step(output, move |columns| {
            let records = Array2::from_shape_vec((row_count(columns), columns.len()), to_rows(columns));
            Ok(predict(&records.map_err(|cause| Error::data(cause.to_string()))?))
        })])
    }

    fn to_saved(&self) -> Result<SavedStage> {
        Err(Error::new(
            ErrorKind::Format,
            "a linfa stage cannot be saved; fit it again, or use one of Tindra's own learners",
        ))
    }
}
