//! Grids, searches and specs.

use tindra::ml::param::configure;
use tindra::ml::tuning::{Folds, Splitter};
use tindra::prelude::*;

use crate::support::*;

fn classifier() -> Pipeline {
    assembling(["bill_depth_mm", "body_mass_g", "year"])
        .stage(StringIndexer::new("species", "label"))
        .stage(StandardScaler::new("features", "scaled"))
        .stage(RandomForestClassifier::new().features_col("scaled"))
}

#[test]
fn shared_work_gives_the_scores_of_fitting_each_candidate_alone() {
    let penguins = penguins(&session());
    let forests = ParamGrid::new().add("with_mean", [false, true]).add("numTrees", [1, 3, 6]).add("max_depth", [1, 4]);
    let lines = ParamGrid::new().add("reg_param", [0.0, 50.0]).add("input_cols", [["year"], ["bill_depth_mm"]]);
    let regressor = assembling(["year"]).stage(LinearRegression::new().label_col("body_mass_g"));
    fn check(pipeline: Pipeline, grid: ParamGrid, evaluator: impl Evaluator + Clone, data: &DataFrame) {
        let model = CrossValidator::new(pipeline.clone(), grid, evaluator.clone()).seed(5).fit(data).unwrap();
        for (params, scores) in model.candidates().iter().zip(model.fold_metrics()) {
            let candidate = configure(pipeline.clone(), params).unwrap();
            let alone = Folds::default().seed(5).split(data).unwrap().into_iter().map(|[training, validation]| {
                evaluator.evaluate(&candidate.fit(&training).unwrap().transform(&validation).unwrap()).unwrap()
            });
            assert_eq!(*scores, alone.collect::<Vec<_>>(), "{params:?}");
        }
        assert_eq!(
            model.best_model().describe(),
            configure(pipeline, model.best_params()).unwrap().fit(data).unwrap().describe()
        );
    }
    check(
        classifier(),
        forests,
        MulticlassClassificationEvaluator::f1().metric_name(MulticlassMetric::LogLoss),
        &penguins,
    );
    let penguins = penguins.filter("sex != 'NA'").unwrap();
    let sexed = || assembling(["bill_depth_mm", "body_mass_g"]).stage(StringIndexer::new("sex", "label"));
    let (area, strengths) =
        (BinaryClassificationEvaluator::area_under_roc, || ParamGrid::new().add("reg_param", [0.3, 0.0]));
    check(
        sexed().stage(LogisticRegression::new()),
        strengths().add("elastic_net_param", [0.0, 0.5]),
        area(),
        &penguins,
    );
    check(sexed().stage(LinearSVC::new()), strengths(), area(), &penguins);
    let bayes = ParamGrid::new().add("smoothing", [0.0, 900.0]).add("model_type", ["complement", "gaussian"]);
    check(sexed().stage(NaiveBayes::new()), bayes, area(), &penguins);
    check(
        sexed().stage(GBTClassifier::new()),
        ParamGrid::new().add("max_iter", [5, 2]).add("max_depth", [1, 3]),
        area(),
        &penguins,
    );
    check(regressor, lines, RegressionEvaluator::rmse().label_col("body_mass_g"), &penguins);
}

#[test]
fn a_random_search_on_one_split_lists_its_results() {
    let (session, points) =
        (session(), (0..90).map(|n| vec![f64::from(n % 3) * 50.0 + f64::from(n % 7), f64::from(n % 5)]));
    let points = session.from_columns([("features", column(points))]).unwrap();
    let grid = ParamGrid::new().add_range("k", 2..=5).add_log_range("tol", 1e-6..=1e-3);
    let search = TrainValidationSplit::new(KMeans::new(), grid, ClusteringEvaluator::silhouette());
    assert_fails(search.fit(&points), ["k is a range", "num_candidates"]);

    let results = search.num_candidates(12).fit(&points).unwrap().results(&session).unwrap();
    assert_eq!(results.columns(), ["k", "tol", "silhouette", "std", "best", "fold_1"]);
    assert_eq!(values::<i64>(&results.filter("best").unwrap(), "k"), [3]);
    assert_eq!(results.filter("k BETWEEN 2 AND 5 AND tol BETWEEN 1e-6 AND 1e-3").unwrap().count().unwrap(), 12);
}

#[test]
fn a_grid_names_any_parameter_of_any_stage() {
    let (session, accuracy) = (session(), MulticlassClassificationEvaluator::accuracy);
    let penguins = penguins(&session);
    let search = |grid| CrossValidator::new(classifier(), grid, accuracy()).fit(&penguins);
    assert_fails(search(ParamGrid::new().add("max_dept", [1])), ["max_dept", "did you mean \"max_depth\""]);
    assert_fails(
        search(ParamGrid::new().add("handle_invalid", ["keep"])),
        ["several stages", "1.handle_invalid", "2.handle_invalid"],
    );
    assert_fails(
        search(ParamGrid::new().add("max_depth", [3, 31])),
        ["stage 4 (RandomForestClassifier)", "max_depth", "31"],
    );
    assert_fails(search(ParamGrid::new().add("max_depth", [0; 0])), ["max_depth", "no values"]);
    assert_fails(search(ParamGrid::new().add("features_col", ["scaled", "nope"])), ["\"nope\""]);
    assert_fails(
        CrossValidator::new(classifier(), ParamGrid::new(), accuracy().label_col("nope")).fit(&penguins),
        ["\"nope\""],
    );
    assert_eq!(session.partitions_read(), 0);

    let grid = ParamGrid::new()
        .add("StringIndexer.handle_invalid", [HandleInvalid::Keep])
        .add("4.maxDepth", [0, 3])
        .add("impurity", ["entropy"]);
    let model = search(grid).unwrap();
    let forest = model.best_model().find::<RandomForestClassificationModel>().unwrap();
    assert_eq!(
        (forest.estimator().max_depth, forest.estimator().impurity, forest.num_classes()),
        (3, ClassImpurity::Entropy, 4)
    );
}

#[test]
fn a_fold_column_must_fit_the_number_of_folds() {
    let data = frame([
        ("features", column(vec![vec![1.0]; 4])),
        ("label", column([1, 2, 3, 4])),
        ("fold", column([0, 1, 0, 2])),
    ]);
    let search = |count| {
        CrossValidator::new(LinearRegression::new(), ParamGrid::new(), RegressionEvaluator::rmse())
            .fold_col("fold")
            .num_folds(count)
            .fit(&data)
    };
    assert_close(&search(3).unwrap().fold_metrics()[0], &[2f64.sqrt(), 2.0 / 3.0, 2.0], 1e-12);
    assert_fails(search(2), ["\"fold\" has 2", "num_folds"]);
    assert_fails(search(4), ["fold 4 of 4", "no rows"]);
}

#[test]
fn toml_and_json_specs_give_the_same_pipeline() {
    let toml = "[[stages]]\ntype = \"KMeans\"\nparams = { k = 4, init_mode = \"k-means||\", maxIter = 7 }";
    let json = r#"{"stages": [{"type": "KMeans", "params": {"k": 4, "max_iter": 7}}]}"#;
    let expected = Pipeline::new().stage(KMeans::new().k(4).max_iter(7)).params();
    [toml, json].iter().for_each(|spec| assert_eq!(Pipeline::from_spec(spec).unwrap().params(), expected));

    assert_fails(Pipeline::from_spec("[[stages]]\ntype = \"KMean\""), ["stage 1", "did you mean \"KMeans\""]);
    assert_fails(Pipeline::from_spec("[[stages]]\ntype = \"KMeans\"\nk = 3"), ["stage 1", "\"k\"", "\"params\""]);
    assert_fails(
        Pipeline::from_spec("[[stages]]\ntype = \"KMeans\"\nparams = { tol = nan }"),
        ["stage 1 (KMeans)", "tol"],
    );
    assert_fails(
        Pipeline::from_spec("[[stages]]\ntype = \"KMeans\"\nparams = { maxIter = 1, max_iter = 2 }"),
        ["same parameter"],
    );
    assert_fails(Pipeline::from_spec("{\"stages\": [}"), ["JSON", "line 1"]);
    assert_fails(Pipeline::from_spec(&format!("{{\"stages\": {}", "[".repeat(100_000))), ["recursion limit"]);
    assert_fails(Pipeline::from_spec(""), ["\"stages\""]);
}
