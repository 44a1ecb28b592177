//! What every registered stage must do.

use std::sync::Arc;

use tindra::arrow::array::{ListBuilder, RecordBatch, StringBuilder};
use tindra::ml::param::ParamMap;
use tindra::ml::sparse::{Sparse, SparseBuilder};
use tindra::ml::{Datum, Scorer, registry};
use tindra::pass::Backend;
use tindra::prelude::*;
use tindra::serde_json::{Value, json};

use crate::support::*;

const ROWS: usize = 600;

/// A stage to check, and the columns of [`data`] that it reads.
struct Case {
    type_name: &'static str,
    params: ParamMap,
    reads: &'static [&'static str],
}

/// Parameters under which a stage works on [`data`]. A new stage must be added here.
fn examples(type_name: &str) -> Vec<(Value, &'static [&'static str])> {
    let scaler = json!({ "input_col": "features", "output_col": "out" });
    let from = |input: &str, more: Value| {
        let mut params = json!({ "input_col": input, "output_col": "out" });
        params.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        params
    };
    let tree = json!({ "type": "DecisionTreeClassifier", "params": { "label_col": "class" } });
    match type_name {
        "VectorAssembler" => {
            vec![(json!({ "input_cols": ["y", "features"], "output_col": "out" }), &["y", "features"])]
        }
        "StringIndexer" => vec![(json!({ "input_col": "kind", "output_col": "out" }), &["kind"])],
        "IndexToString" => {
            vec![(json!({ "input_col": "class", "output_col": "out", "labels": ["a", "b", "c"] }), &["class"])]
        }
        "StandardScaler"
        | "MinMaxScaler"
        | "MaxAbsScaler"
        | "RobustScaler"
        | "Normalizer"
        | "PolynomialExpansion"
        | "VectorIndexer"
        | "IDF" => {
            vec![(scaler, &["features"]), (from("sparse", Value::Null), &[])]
        }
        "PCA" => vec![(from("features", json!({ "k": 2 })), &["features"])],
        "VectorSlicer" => {
            ["features", "sparse"].map(|input| (from(input, json!({ "indices": [2, 0] })), &[][..])).into()
        }
        "Binarizer" => ["y", "features", "sparse"].map(|input| (from(input, Value::Null), &[][..])).into(),
        "Bucketizer" => vec![(from("y", json!({ "splits": [-9, 0, 1, 9] })), &["y"])],
        "QuantileDiscretizer" => vec![(from("y", json!({ "num_buckets": 5 })), &["y"])],
        "Imputer" => {
            ["mean", "median", "mode"].map(|strategy| (from("y", json!({ "strategy": strategy })), &["y"][..])).into()
        }
        "OneHotEncoder" => vec![(from("class", Value::Null), &["class"])],
        "TargetEncoder" => {
            vec![(from("class", json!({ "label_col": "y", "target_type": "continuous" })), &["class", "y"])]
        }
        "Tokenizer" | "RegexTokenizer" => vec![(from("kind", Value::Null), &["kind"])],
        "StopWordsRemover" | "NGram" | "HashingTF" | "CountVectorizer" => {
            vec![(from("terms", Value::Null), &["terms"])]
        }
        "SQLTransformer" => vec![(json!({ "statement": "SELECT *, 2 * y AS out FROM __THIS__" }), &[])],
        "LogisticRegression" => vec![
            (json!({ "label_col": "class", "reg_param": 0.01, "elastic_net_param": 0.5 }), &["features", "class"]),
            (json!({ "label_col": "flag", "weight_col": "w" }), &["w"]),
            (json!({ "label_col": "flag", "features_col": "sparse" }), &[]),
        ],
        "LinearSVC" => vec![(json!({ "label_col": "flag", "weight_col": "w" }), &["features", "flag", "w"])],
        "NaiveBayes" => vec![
            (json!({ "label_col": "class", "weight_col": "w", "model_type": "gaussian" }), &["features", "class", "w"]),
            (json!({ "label_col": "class", "features_col": "sparse" }), &[]),
        ],
        "GeneralizedLinearRegression" => {
            vec![(
                json!({ "label_col": "class", "family": "poisson", "weight_col": "w", "offset_col": "y" }),
                &["features", "class", "w", "y"],
            )]
        }
        "GBTRegressor" => vec![(
            json!({ "label_col": "y", "max_iter": 4, "validation_indicator_col": "flag" }),
            &["features", "y", "flag"],
        )],
        "GBTClassifier" => {
            vec![(
                json!({ "label_col": "class", "max_iter": 3, "weight_col": "w", "subsampling_rate": 0.7 }),
                &["features", "class", "w"],
            )]
        }
        "BisectingKMeans" | "GaussianMixture" => {
            vec![(json!({ "k": 3, "max_iter": 5, "weight_col": "w" }), &["features", "w"])]
        }
        "ALS" => vec![
            (
                json!({ "user_col": "class", "item_col": "flag", "rating_col": "y", "max_iter": 2 }),
                &["class", "flag", "y"],
            ),
            (
                json!({ "user_col": "class", "item_col": "flag", "rating_col": "w", "max_iter": 2, "implicit_prefs": true }),
                &[],
            ),
        ],
        "LinearRegression" => vec![
            (json!({ "label_col": "y" }), &["features", "y"]),
            (json!({ "label_col": "y", "weight_col": "w", "reg_param": 0.05, "elastic_net_param": 0.5 }), &["w"]),
        ],
        "DecisionTreeRegressor" | "RandomForestRegressor" => {
            vec![
                (json!({ "label_col": "y" }), &["features", "y"]),
                (json!({ "label_col": "y", "weight_col": "w" }), &["w"]),
            ]
        }
        "DecisionTreeClassifier" | "RandomForestClassifier" => vec![
            (json!({ "label_col": "class" }), &["features", "class"]),
            (json!({ "label_col": "class", "weight_col": "w", "impurity": "entropy" }), &["w"]),
        ],
        "KMeans" => vec![
            (json!({ "k": 5 }), &["features"]),
            (json!({ "k": 5, "init_mode": "random", "distance_measure": "cosine", "weight_col": "w" }), &["w"]),
        ],
        "Pipeline" => {
            vec![(json!({ "stages": [{ "type": "MinMaxScaler", "params": scaler }, tree] }), &["features", "class"])]
        }
        "CrossValidator" | "TrainValidationSplit" => {
            let evaluator = json!({ "type": "MulticlassClassificationEvaluator", "params": { "label_col": "class" } });
            vec![(
                json!({ "estimator": tree, "grid": { "max_depth": [1, 3] }, "evaluator": evaluator }),
                &["features", "class"],
            )]
        }
        _ if type_name.starts_with("Own") => vec![],
        _ => panic!("add {type_name} to the contract suite"),
    }
}

fn cases() -> impl Iterator<Item = Case> {
    registry::stage_types().into_iter().flat_map(|type_name| {
        examples(type_name).into_iter().map(move |(params, reads)| {
            println!("{type_name} {params}");
            Case { type_name, params: params.as_object().unwrap().clone(), reads }
        })
    })
}

/// The rows, with the value of one column in one row replaced by NaN (`Some`) or null (`None`).
fn data_with(spoiled: &str, bad: Option<f64>) -> RecordBatch {
    let [a, b, noise, w] = [1, 2, 3, 4].map(|seed| uniform(seed, ROWS));
    let is_spoiled = |name: &str, row: usize| name == spoiled && row == ROWS / 2;
    let numbers = |name, value: &dyn Fn(usize) -> f64| {
        column((0..ROWS).map(|row| if is_spoiled(name, row) { bad } else { Some(value(row)) }))
    };
    let vector = |row: usize| {
        (if is_spoiled("features", row) { bad } else { Some(a[row]) }).map(|first| vec![first, 1e3 + b[row], w[row]])
    };
    let (mut sparse, mut terms) = (SparseBuilder::default(), ListBuilder::new(StringBuilder::new()));
    for row in 0..ROWS {
        [(row % 3, 1.0 + a[row]), (3 + row % 37, 2.0)].into_iter().for_each(|(index, value)| sparse.push(index, value));
        sparse.end_row();
        terms.append_option(
            (!is_spoiled("terms", row)).then(|| ["the", "a", "cat", "sat", "cat"][row % 6..].iter().map(Some)),
        );
    }
    table([
        ("features", column((0..ROWS).map(vector))),
        ("y", numbers("y", &|row| 2.0 * a[row] - b[row] + 0.3 * noise[row])),
        ("class", numbers("class", &|row| (1.5 + a[row] + 0.49 * noise[row]).floor())),
        ("flag", numbers("flag", &|row| f64::from(a[row] + noise[row] > 0.3))),
        ("sparse", sparse.finish(40).and_then(Sparse::into_array).unwrap()),
        ("terms", Arc::new(terms.finish())),
        ("w", numbers("w", &|row| 1.1 + w[row])),
        ("kind", column((0..ROWS).map(|row| (!is_spoiled("kind", row)).then(|| format!("kind {}", row * row % 7))))),
    ])
}

fn data() -> RecordBatch {
    data_with("", None)
}

impl Case {
    fn fit(&self, frame: &DataFrame) -> Result<PipelineModel> {
        Pipeline::new().stage(registry::stage(self.type_name, &self.params)?).fit(frame)
    }

    fn with(&self, name: &str, value: Value) -> Self {
        let mut params = self.params.clone();
        params.insert(name.into(), value);
        Self { params, ..*self }
    }

    fn run(&self, frame: &DataFrame) -> Result<Vec<RecordBatch>> {
        self.fit(frame)?.transform(frame)?.collect()
    }
}

#[test]
fn a_saved_model_loads_and_predicts_the_same() {
    let (frame, folder) = (partitioned(&session(), &data(), 3), Folder::new());
    for case in cases() {
        let model = case.fit(&frame).unwrap();
        model.save(folder.path("model")).unwrap();
        let loaded = PipelineModel::load(folder.path("model")).unwrap();
        assert_eq!(loaded.describe(), model.describe());
        let output = rows(&model.transform(&frame).unwrap());
        assert_eq!(rows(&loaded.transform(&frame).unwrap()), output);
        assert!(output.num_rows() == ROWS && output.num_columns() > data().num_columns());
    }
}

#[test]
fn a_scorer_gives_the_same_for_a_batch_and_for_each_record() {
    let (data, folder) = (data(), Folder::new());
    let (frame, input) = (partitioned(&session(), &data, 1), data.slice(0, 25));
    let record = |batch: &RecordBatch, row: usize| Datum::record(batch, row).unwrap();
    for case in cases().filter(|case| case.type_name != "SQLTransformer") {
        let model = case.fit(&frame).unwrap();
        model.save(folder.path("model")).unwrap();
        let expected = rows(&model.transform(&frame).unwrap().limit(25).unwrap());
        let scorer = Scorer::load(
            folder.path("model"),
            &input.schema(),
            expected.schema().fields().iter().map(|field| field.name()),
        )
        .unwrap();
        let scored = scorer.score_batch(&input).unwrap();
        for row in 0..input.num_rows() {
            assert_eq!(record(&scored, row), record(&expected, row));
            assert_eq!(scorer.score_record(&record(&input, row)).unwrap(), Some(record(&expected, row)));
        }
    }
}

#[test]
fn threads_back_end_and_memory_change_no_bit() {
    let sessions = [
        Session::builder().threads(1),
        Session::builder().threads(2),
        Session::builder().threads(7),
        Session::builder().threads(2).backend(Backend::Serialising),
        Session::builder().threads(2).memory_limit(0),
        Session::builder().threads(2).memory_limit(0).backend(Backend::Serialising),
    ];
    let sessions = sessions.into_iter().map(|builder| builder.build().unwrap()).chain([session()]);
    let (frames, folder) = (Vec::from_iter(sessions.map(|session| partitioned(&session, &data(), 9))), Folder::new());
    for case in cases() {
        let outcome = |frame| {
            let model = case.fit(frame).unwrap();
            model.save(folder.path("model")).unwrap();
            (std::fs::read(folder.path("model")).unwrap(), rows(&model.transform(frame).unwrap()))
        };
        let first = outcome(&frames[0]);
        frames
            .iter()
            .enumerate()
            .skip(1)
            .for_each(|(index, frame)| assert!(outcome(frame) == first, "session {index} differs"));
    }
}

#[test]
fn empty_input_is_refused_for_learning_and_transforms_to_nothing() {
    let session = session();
    let (full, empty) = (partitioned(&session, &data(), 1), partitioned(&session, &data().slice(0, 0), 3));
    for case in cases() {
        let model = case.fit(&full).unwrap();
        let output = model.transform(&empty).unwrap();
        assert_eq!((rows(&output).num_rows(), output.schema()), (0, model.transform(&full).unwrap().schema()));
        if model.stages()[0].type_name() != case.type_name {
            assert_fails(case.fit(&empty), ["stage 1", "no rows"]);
        }
    }
}

#[test]
fn a_null_or_nan_is_refused_by_name_unless_it_has_a_meaning() {
    for case in cases() {
        for (&name, bad) in case.reads.iter().flat_map(|name| [(name, None), (name, Some(f64::NAN))]) {
            let outcome = case.run(&partitioned(&session(), &data_with(name, bad), 3));
            let is_any_of = |starts: &[&str]| starts.iter().any(|start| case.type_name.starts_with(start));
            let has_meaning = match (name, bad) {
                ("features", Some(_)) => is_any_of(&[
                    "DecisionTree",
                    "RandomForest",
                    "GBT",
                    "Cross",
                    "TrainVal",
                    "Robust",
                    "Polynomial",
                    "VectorIndexer",
                ]),
                ("y", Some(_)) => is_any_of(&["Imputer", "TargetEncoder"]),
                (_, None) => {
                    is_any_of(&["Imputer", "TargetEncoder", "IndexToString", "Bucketizer", "QuantileDiscretizer"])
                }
                _ => false,
            };
            if has_meaning {
                assert_eq!(outcome.unwrap().iter().map(RecordBatch::num_rows).sum::<usize>(), ROWS);
            } else {
                assert_fails(outcome, ["stage ", &format!("{name:?}")]);
            }
        }
    }
}

#[test]
fn a_missing_or_wrongly_typed_column_is_refused_before_any_read() {
    let session = session();
    let frame = partitioned(&session, &data(), 3);
    for case in cases() {
        for &name in case.reads {
            let wrong = frame.with_column(name, col(if name == "kind" { "features" } else { "kind" })).unwrap();
            assert_fails(case.fit(&wrong), [case.type_name, name, "must hold"]);
            assert_fails(case.fit(&frame.drop([name]).unwrap()), [case.type_name, &format!("no column {name:?}")]);
        }
        let taken = frame.with_column("out", lit(1)).unwrap().with_column("prediction", lit(1)).unwrap();
        if case.type_name != "SQLTransformer" {
            assert_fails(case.fit(&taken), [case.type_name, "already exists"]);
        }
    }
    assert_eq!(session.partitions_read(), 0);
}

#[test]
fn bad_parameters_are_refused_before_any_read() {
    let session = session();
    let frame = partitioned(&session, &data(), 3);
    for case in cases() {
        assert_fails(case.with("no_such_thing", json!(1)).fit(&frame), ["no_such_thing"]);
        for (name, value) in registry::stage(case.type_name, &case.params).unwrap().params().params() {
            assert_fails(case.with(&name, json!([[{}]])).fit(&frame), [name.trim_end_matches('s')]);
            assert_fails(case.with(&format!("{name}z"), value.clone()).fit(&frame), [&format!("{name:?}")]);
            match value {
                Value::Number(_) => assert_fails(case.with(&name, json!("NaN")).fit(&frame), [&name]),
                Value::String(_) if name != "pattern" => assert_fails(case.with(&name, json!("")).fit(&frame), [&name]),
                _ => {}
            }
        }
    }
    assert_eq!(session.partitions_read(), 0);
}
