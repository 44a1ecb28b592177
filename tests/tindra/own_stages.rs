//! Stages that a user writes.

use tindra::arrow::datatypes::Schema;
use tindra::ml::format::SavedStage;
use tindra::ml::{registry, schema};
use tindra::prelude::*;

use crate::support::*;

tindra::params! {
    /// Subtracts a multiple of a column's mean.
    struct OwnCentring {
        input_col: String = "", Named;
        times: f64 = 1.0, AtLeast(0.0);
    }
}

#[derive(Clone, Debug)]
struct OwnShift {
    column: String,
    by: f64,
}

impl Estimator for OwnCentring {
    type Model = OwnShift;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        schema::find_numbers(&input.schema(), &self.input_col)?;
        schema::append(&input.schema(), [schema::number_field("prediction")])
    }

    fn train(&self, frame: &DataFrame) -> Result<OwnShift> {
        let mean = frame.select([avg(&self.input_col).alias("mean")])?.values::<f64>("mean")?[0];
        Ok(OwnShift { column: self.input_col.clone(), by: self.times * mean })
    }
}

impl Params for OwnShift {
    fn type_name(&self) -> &'static str {
        Self::SAVED_AS
    }
}

impl Transformer for OwnShift {
    fn transform(&self, frame: &DataFrame) -> Result<DataFrame> {
        frame.with_column("prediction", col(&self.column) - self.by)
    }

    fn to_saved(&self) -> Result<SavedStage> {
        SavedStage::new(self).with_state(&(&self.column, self.by))
    }
}

impl Load for OwnShift {
    const SAVED_AS: &'static str = "OwnShift";

    fn from_saved(saved: &SavedStage) -> Result<Self> {
        saved.state().map(|(column, by)| Self { column, by })
    }
}

#[test]
fn an_own_stage_works_in_searches_specs_and_saved_models() {
    let (data, folder) =
        (frame([("x", column([9, 11, 9, 11, 9, 11])), ("label", column([-1, 1, -1, 1, -1, 1]))]), Folder::new());
    let grid = ParamGrid::new().add("times", [0.0, 1.0, 2.0]);
    let model = CrossValidator::new(OwnCentring::default().input_col("x"), grid, RegressionEvaluator::rmse())
        .fit(&data)
        .unwrap();
    assert_eq!(model.best_params()["times"], 1.0);
    model.save(folder.path("model")).unwrap();
    assert_fails(PipelineModel::load(folder.path("model")), ["\"OwnShift\"", "register"]);

    registry::register_estimator::<OwnCentring>();
    let from_spec =
        Pipeline::from_spec(r#"{"stages": [{"type": "OwnCentring", "params": {"inputCol": "x"}}]}"#).unwrap();
    for model in [PipelineModel::load(folder.path("model")).unwrap(), from_spec.fit(&data).unwrap()] {
        assert_eq!(values::<f64>(&model.transform(&data).unwrap(), "prediction"), values::<f64>(&data, "label"));
    }
    let misnamed = Pipeline::new().stage(OwnShift { column: "y".into(), by: 0.0 });
    assert_fails(misnamed.fit(&data), ["stage 1 (OwnShift)", "no column \"y\""]);
}
