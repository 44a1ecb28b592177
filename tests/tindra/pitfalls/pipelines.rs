use tindra::arrow::datatypes::Schema;
use tindra::ml::tuning::{Folds, Splitter};
use tindra::prelude::*;

use crate::support::*;

#[test]
fn a_split_of_a_lazy_frame_is_a_partition_and_repeats() {
    let mut outcomes = vec![];
    for ids in layouts([("id", column(1..=10_000))]) {
        let grouped = ids.group_by(["id"]).count().unwrap().drop(["count"]).unwrap();
        for lazy in [grouped, ids.join(&ids, ["id"], JoinType::Inner).unwrap()] {
            let [train, test] = lazy.random_split([0.8, 0.2], 1).unwrap();
            let folds = Folds::default().split(&lazy).unwrap().into_iter().map(|parts| values::<i64>(&parts[1], "id"));
            let (parts, folds) = ([&train, &test].map(|part| values::<i64>(part, "id")), folds.collect::<Vec<_>>());
            assert_eq!(values::<i64>(&test, "id"), parts[1]);
            assert!((1850..2150).contains(&parts[1].len()));
            for mut all in [parts.concat(), folds.concat()] {
                all.sort_unstable();
                assert!(all.into_iter().eq(1..=10_000));
            }
            outcomes.push((parts, folds));
        }
    }
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]));
    for same in layouts([("x", column([1; 1000]))]) {
        let [train, test] = same.random_split([0.8, 0.2], 1).unwrap().map(|part| part.count().unwrap());
        assert!(train + test == 1000 && (160..240).contains(&test));
    }
}

#[test]
fn a_rare_category_may_fall_only_in_a_validation_fold() {
    let plans = [vec!["basic"; 15], vec!["plus"; 14], vec!["trial"]].concat();
    let labels = column(plans.iter().map(|&plan| i64::from(plan == "plus")));
    for customers in layouts([("plan", texts(&plans)), ("label", labels)]) {
        let indexer = |handling| StringIndexer::new("plan", "index").handle_invalid(handling);
        let search = |handling| {
            let stages = Pipeline::new().stage(indexer(handling)).stage(VectorAssembler::new(["index"], "features"));
            let evaluator = MulticlassClassificationEvaluator::accuracy();
            CrossValidator::new(stages.stage(DecisionTreeClassifier::new()), ParamGrid::new(), evaluator)
                .fit(&customers)
        };
        let kept = search(HandleInvalid::Keep).unwrap();
        assert_eq!((kept.dropped_rows(), kept.transform(&customers).unwrap().count().unwrap()), (0, 30));
        assert!(kept.fold_metrics()[0].iter().all(|&accuracy| accuracy == 1.0 || accuracy == 0.9));
        assert_eq!(search(HandleInvalid::Skip).unwrap().dropped_rows(), 1);
        assert_fails(search(HandleInvalid::Error), ["fold ", "\"plan\"", "\"trial\"", "handle_invalid"]);

        let without_trial = indexer(HandleInvalid::Keep).fit(&customers.limit(29).unwrap()).unwrap();
        assert_eq!(values::<f64>(&without_trial.transform(&customers).unwrap(), "index")[29], 2.0);
    }
}

/// The mean of a column, which is NaN if any value is.
#[derive(Debug)]
struct Mean {
    larger_is_better: bool,
}

impl Params for Mean {
    fn type_name(&self) -> &'static str {
        "Mean"
    }
}

impl Evaluator for Mean {
    fn metric(&self) -> &'static str {
        "mean"
    }

    fn is_larger_better(&self) -> bool {
        self.larger_is_better
    }

    fn check_columns(&self, _: &Schema) -> Result<()> {
        Ok(())
    }

    fn score(&self, frame: &DataFrame) -> Result<f64> {
        Ok(frame.values::<Vec<f64>>("features")?.concat().iter().sum::<f64>() / frame.count()? as f64)
    }
}

#[test]
fn an_undefined_score_is_left_out_and_never_wins() {
    let rare = column((0..30).map(|row| i64::from(row < 2)));
    let constant = |value: f64| column([value; 30]);
    let columns = [
        ("x", column(uniform(1, 30))),
        ("label", rare),
        ("nan", constant(f64::NAN)),
        ("zero", constant(0.0)),
        ("one", constant(1.0)),
    ];
    for data in layouts(columns) {
        let ranking = |label: &str| {
            let tree = assembling(["x"]).stage(DecisionTreeClassifier::new().label_col(label));
            let evaluator = BinaryClassificationEvaluator::area_under_roc().label_col(label);
            CrossValidator::new(tree, ParamGrid::new(), evaluator).num_folds(5).fit(&data)
        };
        let model = ranking("label").unwrap();
        let defined: Vec<f64> = model.fold_metrics()[0].iter().copied().filter(|score| !score.is_nan()).collect();
        assert_eq!((defined.len(), model.avg_metrics()), (2, &[defined.iter().sum::<f64>() / 2.0][..]));
        assert_fails(ranking("zero"), ["no candidate has a score", "one class", "fold"]);

        for (larger_is_better, best) in [(true, "one"), (false, "zero")] {
            let assembler =
                Pipeline::new().stage(VectorAssembler::new(["x"], "features").handle_invalid(HandleInvalid::Keep));
            let grid = ParamGrid::new().add("input_cols", [["nan"], ["zero"], ["one"], ["nan"]]);
            let model = CrossValidator::new(assembler, grid, Mean { larger_is_better }).fit(&data).unwrap();
            assert!(model.best_params()["input_cols"][0] == best && model.avg_metrics()[0].is_nan());
        }
    }
}

#[test]
fn null_nan_and_infinity_in_a_feature() {
    let variants = [
        column([Some(1.0), None, Some(f64::NAN), Some(4.0)]),
        column([1.0, f64::NEG_INFINITY, f64::INFINITY, 4.0]),
        column([1.0, f64::NAN, f64::NAN, 4.0].map(|x| vec![0.5, x])),
    ];
    for data in variants.into_iter().flat_map(|x| layouts([("x", x), ("label", column([0, 0, 1, 1]))])) {
        let assemble =
            |handling| VectorAssembler::new(["x"], "features").handle_invalid(handling).transform(&data).unwrap();
        assert_fails(assemble(HandleInvalid::Error).collect(), ["\"x\"", "\"skip\"", "\"keep\""]);
        let kept_rows = values::<Vec<f64>>(&assemble(HandleInvalid::Skip), "features");
        assert_eq!(kept_rows.iter().map(|row| row[row.len() - 1]).collect::<Vec<_>>(), [1.0, 4.0]);

        let kept = assemble(HandleInvalid::Keep);
        let predictions =
            values::<f64>(&DecisionTreeClassifier::new().fit(&kept).unwrap().transform(&kept).unwrap(), "prediction");
        assert_eq!((predictions[0], predictions[3]), (0.0, 1.0));
        assert_fails(LinearRegression::new().fit(&kept), ["feature \"x"]);
        assert_fails(KMeans::new().fit(&kept), ["feature \"x"]);
        assert_fails(StandardScaler::new("features", "out").fit(&kept), ["feature \"x"]);
        assert_fails(MinMaxScaler::new("features", "out").fit(&kept), ["feature \"x"]);
    }
}

#[test]
fn a_constant_column_scales_to_exactly_zero() {
    let scaled = |data: &DataFrame, stages: Pipeline| {
        values::<Vec<f64>>(&stages.fit(data).unwrap().transform(data).unwrap(), "out").concat()
    };
    let standard = || assembling(["x"]).stage(StandardScaler::new("features", "out").with_mean(true));
    for count in [1000, 1] {
        for constant in layouts([("x", column(vec![0.1; count]))]) {
            assert_eq!(scaled(&constant, standard()), vec![0.0; count]);
            assert_eq!(
                scaled(&constant, assembling(["x"]).stage(MinMaxScaler::new("features", "out"))),
                vec![0.5; count]
            );
        }
    }
    for tiny in layouts([("x", column([1e-12, 2e-12, 3e-12]))]) {
        assert_close(&scaled(&tiny, standard()), &[-1.0, 0.0, 1.0], 1e-9);
    }
}

#[test]
fn epoch_milliseconds_lose_no_precision() {
    const T: i64 = 1_700_000_000_000;
    for data in layouts([("t", column((0..5).map(|step| T + 1000 * step))), ("label", column([5, 7, 9, 11, 13]))]) {
        let model = assembling(["t"])
            .stage(StandardScaler::new("features", "out"))
            .stage(LinearRegression::new())
            .fit(&data)
            .unwrap();
        assert_close(model.find::<StandardScalerModel>().unwrap().std(), &[1581.13883008], 1e-9);
        assert_close(&[model.find::<LinearRegressionModel>().unwrap().coefficients()[0] * 1e6], &[2000.0], 1e-9);
        let later = values::<f64>(&model.transform(&frame([("t", column([T + 5000]))])).unwrap(), "prediction");
        assert!((later[0] - 15.0).abs() < 1e-5);
    }
    for data in layouts([("t", column([T, T + 1000, T + 10_000, T + 11_000]))]) {
        let model = assembling(["t"]).stage(KMeans::new()).fit(&data).unwrap();
        let model = model.find::<KMeansModel>().unwrap();
        let mut centres: Vec<i64> = model.cluster_centers().iter().map(|&centre| centre as i64 - T).collect();
        centres.sort_unstable();
        assert_eq!((centres, model.summary().training_cost), (vec![500, 10_500], 1e6));
    }
}

#[test]
fn collinear_features_and_more_features_than_rows_still_fit() {
    let fit = |data: &DataFrame, rank| {
        let model = LinearRegression::new().fit(data).unwrap();
        assert_close(
            &values::<f64>(&model.transform(data).unwrap(), "prediction"),
            &values::<f64>(data, "label"),
            1e-9,
        );
        assert!(model.summary().rank == rank && model.coefficients().iter().all(|coefficient| coefficient.abs() < 2.0));
        model
    };
    for data in layouts([
        ("features", column([1.0, 2.0, 3.0, 4.0].map(|x| vec![x, 2.0 * x, 7.0]))),
        ("label", column([4, 7, 10, 13])),
    ]) {
        let (model, next) = (fit(&data, 1), frame([("features", column([vec![5.0, 10.0, 7.0]]))]));
        assert_eq!(model.coefficients()[2], 0.0);
        assert_close(&values::<f64>(&model.transform(&next).unwrap(), "prediction"), &[16.0], 1e-9);
    }
    for data in layouts([("features", column([vec![1.0, 0.0, 2.0], vec![0.0, 1.0, 5.0]])), ("label", column([1, 3]))]) {
        fit(&data, 1);
    }
}

#[test]
fn there_may_be_more_categories_than_bins() {
    for stores in [50, 700] {
        let numbers = || (0..20 * stores).map(move |row| row % stores);
        for sales in layouts([("name", texts(numbers())), ("label", column(numbers().map(|store| store % 2)))]) {
            let stages = || {
                Pipeline::new()
                    .stage(StringIndexer::new("name", "store"))
                    .stage(VectorAssembler::new(["store"], "features"))
            };
            for stages in [
                stages().stage(RandomForestClassifier::new()),
                stages().stage(DecisionTreeClassifier::new().max_depth(1)),
            ] {
                let predictions = stages.fit(&sales).unwrap().transform(&sales).unwrap();
                assert_eq!(MulticlassClassificationEvaluator::accuracy().evaluate(&predictions).unwrap(), 1.0);
            }
            assert_fails(
                stages().stage(RandomForestClassifier::new().max_bins(32)).fit(&sales),
                ["\"store\"", &stores.to_string(), "max_bins"],
            );
        }
    }
}

#[test]
fn k_may_exceed_the_distinct_points() {
    for data in layouts([("features", column((0..10).map(|row| vec![f64::from(row / 5 * 4); 2])))]) {
        for init_mode in [InitMode::Parallel, InitMode::Random] {
            let model = KMeans::new().k(3).init_mode(init_mode).fit(&data).unwrap();
            assert_eq!((model.cluster_centers().nrows(), model.cluster_centers().sum()), (2, 8.0));
            assert_eq!((&model.summary().cluster_sizes[..], model.summary().training_cost), (&[5, 5][..], 0.0));
        }
        assert_fails(KMeans::new().fit(&data.filter(lit(false)).unwrap()), ["no rows"]);
    }
}

#[test]
fn a_cluster_that_empties_starts_again() {
    // From the starts 0, 1 and 20, the middle cluster takes 1 and 10 and loses both in the next round.
    let data = frame([("features", column([0.0, 1.0, 10.0, 10.6, 10.7, 10.8, 20.0].map(|x| vec![x])))]);
    for seed in 0..100 {
        let model = KMeans::new().k(3).init_mode(InitMode::Random).seed(seed).fit(&data).unwrap();
        assert!(
            model.summary().cluster_sizes.len() == 3 && model.cluster_centers().iter().all(|centre| centre.is_finite())
        );
    }
}

#[test]
fn a_fill_value_that_would_blur_the_others_is_refused() {
    let values = [0.001, 0.002, 0.010, 0.011, 9.96921e36];
    for data in layouts([("x", column(values)), ("label", column(values))]) {
        assert_fails(assembling(["x"]).stage(KMeans::new().k(3)).fit(&data), ["feature \"x\"", "9.96921e36"]);
        assert_fails(assembling(["x"]).stage(DecisionTreeRegressor::new()).fit(&data), ["label", "9.96921e36"]);
    }
}

#[test]
fn a_label_keeps_its_index_whatever_type_a_file_gives_its_column() {
    let folder = Folder::new();
    let indices = |fitted: &str, scored: &str| {
        let indexer = StringIndexer::new("g", "index")
            .handle_invalid(HandleInvalid::Keep)
            .string_order_type(StringOrder::AlphabetAsc);
        let model = indexer.fit(&folder.read("fit.csv", fitted).unwrap()).unwrap();
        values::<f64>(&model.transform(&folder.read("score.csv", scored).unwrap()).unwrap(), "index")
    };
    assert_eq!(indices("g\nTrue\nFalse\nUnknown\n", "g\nTrue\nFalse\n"), [1.0, 0.0]);
    assert_eq!(indices("g\nTrue\nFalse\n", "g\nTrue\nUnknown\n"), [1.0, 2.0]);
    assert_eq!(indices("g\n1\n2.5\n", "g\n1\n3\n"), [0.0, 2.0]);
    assert_eq!(indices("g\n1.10\nbeta\n", "g\n1.1\nbeta\n"), [2.0, 1.0]);
}
