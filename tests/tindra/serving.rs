//! Models away from the session that fitted them.

use tindra::ml::linfa::{Linfa, from_dataset, to_dataset};
use tindra::ml::{Datum, Scorer};
use tindra::prelude::*;

use crate::support::*;

fn scorer(pipeline: Pipeline, data: &DataFrame, output: &str) -> Result<Scorer> {
    let folder = Folder::new();
    pipeline.fit(data)?.save(folder.path("model"))?;
    Scorer::load(folder.path("model"), &data.select(["kind"])?.schema(), [output])
}

#[test]
fn a_scorer_refuses_by_name_what_it_cannot_do() {
    let data = frame([("kind", texts(["a", "b", "b"]))]);
    let indexing = |handling| Pipeline::new().stage(StringIndexer::new("kind", "index").handle_invalid(handling));
    let strict = scorer(indexing(HandleInvalid::Error), &data, "index").unwrap();
    assert_eq!(strict.score_record(&["a".into()]).unwrap(), Some(vec![Datum::Number(1.0)]));
    assert_fails(strict.score_record(&["c".into()]), ["stage 1 (StringIndexerModel)", "\"kind\"", "\"c\""]);
    assert_fails(strict.score_record(&[1.5.into()]), ["\"kind\"", "cannot hold"]);
    assert_fails(strict.score_record(&[]), ["0 values", "takes 1"]);
    assert_fails(strict.score_batch(&table([("sort", texts(["a"]))])), ["no column \"kind\""]);

    let lenient = scorer(indexing(HandleInvalid::Skip), &data, "index").unwrap();
    assert_eq!(lenient.score_record(&[Datum::Null]).unwrap(), None);
    assert_eq!(lenient.score_batch(&table([("kind", texts(["c", "b"]))])).unwrap().num_rows(), 1);

    assert_fails(scorer(indexing(HandleInvalid::Skip), &data, "indx"), ["did you mean \"index\""]);
    let querying = indexing(HandleInvalid::Keep).stage(SQLTransformer::new("SELECT * FROM __THIS__"));
    assert_fails(scorer(querying, &data, "index"), ["stage 2 (SQLTransformer)", "query engine"]);
}

#[test]
fn a_stage_of_sparks_that_tindra_lacks_is_refused_by_name() {
    let folder = Folder::new();
    folder
        .file("metadata/part-0", r#"{"class": "org.apache.spark.ml.PipelineModel", "paramMap": {"stageUids": ["w"]}}"#);
    folder.file("stages/0_w/metadata/part-0", r#"{"class": "org.apache.spark.ml.feature.Word2VecModel"}"#);
    assert_fails(PipelineModel::load(folder.path("")), ["0_w", "Word2VecModel", "no such fitted stage"]);
    assert_fails(PipelineModel::load(folder.path("stages")), ["no metadata"]);
}

#[test]
fn a_linfa_stage_predicts_as_the_same_learner_of_tindras() {
    let penguins = penguins(&session()).with_column_renamed("body_mass_g", "label").unwrap();
    let data = VectorAssembler::new(["bill_depth_mm", "year"], "features").transform(&penguins).unwrap();
    let theirs = Pipeline::new().stage(Linfa::regressor(linfa_linear::LinearRegression::new())).fit(&data).unwrap();
    let ours = values::<f64>(&LinearRegression::new().fit(&data).unwrap().transform(&data).unwrap(), "prediction");
    assert_close(&values::<f64>(&theirs.transform(&data).unwrap(), "prediction"), &ours, 1e-8);
    assert_fails(theirs.save(Folder::new().path("model")), ["linfa", "cannot be saved"]);

    let dataset = to_dataset(&data, "features", "label").unwrap();
    assert_eq!(dataset.feature_names(), ["bill_depth_mm", "year"]);
    let back = from_dataset(data.session(), &dataset).unwrap();
    assert_eq!(back.to_ndarray().unwrap(), data.select(["features", "label"]).unwrap().to_ndarray().unwrap());
}
