//! What is particular to trees.

use tindra::prelude::*;

use crate::support::*;

fn predictions(model: &impl Transformer, frame: &DataFrame) -> Vec<f64> {
    values(&model.transform(frame).unwrap(), "prediction")
}

fn points<const N: usize>(values: [f64; N]) -> DataFrame {
    frame([("features", column(values.map(|x| vec![x])))])
}

#[test]
fn a_split_learns_where_missing_values_go() {
    let nan = f64::NAN;
    for labels in [[0, 0, 1, 1, 0, 0], [0, 0, 1, 1, 1, 1], [0, 0, 0, 0, 1, 1]] {
        let data =
            frame([("features", column([1.0, 2.0, 3.0, 4.0, nan, nan].map(|x| vec![x]))), ("label", column(labels))]);
        let stump = DecisionTreeClassifier::new().max_depth(1).fit(&data).unwrap();
        assert_eq!(predictions(&stump, &data), labels.map(|label| label as f64));
        assert_eq!(predictions(&stump, &points([-9.0, 9.0])), [labels[0] as f64, labels[3] as f64]);
    }
}

#[test]
fn a_missing_value_that_the_fit_never_saw_follows_the_majority() {
    for labels in [[0, 1, 1], [1, 1, 0]] {
        let data = points([1.0, 2.0, 3.0]).with_row_index("row").unwrap();
        let data =
            data.join(&frame([("row", column(0..3)), ("label", column(labels))]), ["row"], JoinType::Inner).unwrap();
        assert_eq!(predictions(&DecisionTreeClassifier::new().fit(&data).unwrap(), &points([f64::NAN])), [1.0]);
    }
}

#[test]
fn importances_name_the_features_that_matter() {
    let (noise, signal) = (uniform(1, 500), uniform(2, 500));
    let data = frame([
        ("noise", column(noise)),
        ("label", column(signal.iter().map(|x| x.powi(2)))),
        ("signal", column(signal)),
    ]);
    let model = assembling(["noise", "signal"])
        .stage(RandomForestRegressor::new().feature_subset_strategy(FeatureSubset::All))
        .fit(&data)
        .unwrap();
    let importances = model.find::<RandomForestRegressionModel>().unwrap().feature_importances();
    assert!(matches!(importances[..], [("noise", ..0.01), ("signal", 0.99..)]), "{importances:?}");
}

/// Each width and bin count has a layout of its own in memory.
#[test]
fn unused_features_change_nothing_at_any_width() {
    let (a, b) = (uniform(1, 300), uniform(2, 300));
    let labels = column(a.iter().zip(&b).map(|(a, b)| f64::from(a * b > 0.1)));
    for max_bins in [32, 300] {
        let fit = |width: usize| {
            let vectors = a.iter().zip(&b).map(|(&a, &b)| [vec![a], vec![0.0; width - 2], vec![b]].concat());
            let data = frame([("features", column(vectors)), ("label", labels.clone())]);
            let classifier = DecisionTreeClassifier::new().max_bins(max_bins).fit(&data).unwrap();
            (
                predictions(&classifier, &data),
                predictions(&DecisionTreeRegressor::new().max_bins(max_bins).fit(&data).unwrap(), &data),
            )
        };
        [12, 13, 28, 29, 60, 61].into_iter().for_each(|width| assert_eq!(fit(width), fit(2), "{width} features"));
    }
}

#[test]
fn a_deep_tree_reproduces_distinct_rows() {
    let labels = uniform(2, 400);
    let data =
        frame([("features", column(uniform(1, 400).into_iter().map(|x| vec![x]))), ("label", column(labels.clone()))]);
    let model = DecisionTreeRegressor::new().max_depth(30).max_bins(400).fit(&data).unwrap();
    let exact =
        predictions(&model, &data).iter().zip(&labels).filter(|(found, label)| (*found - *label).abs() < 1e-12).count();
    assert!(
        model.depth() > 14 && (exact == 400 || model.depth() == 30 && exact > 350),
        "{exact} at depth {}",
        model.depth()
    );
}

#[test]
fn many_rows_give_one_forest_on_any_threads_and_in_any_memory() {
    let (a, b) = (uniform(1, 150_000), uniform(2, 150_000));
    let data = table([
        ("label", column(a.iter().zip(&b).map(|(a, b)| f64::from(a * b > 0.1)))),
        ("a", column(a)),
        ("b", column(b)),
    ]);
    let fit = |session: tindra::SessionBuilder, partitions| {
        let data = partitioned(&session.build().unwrap(), &data, partitions);
        assembling(["a", "b"])
            .stage(RandomForestClassifier::new().num_trees(2).max_depth(4))
            .fit(&data)
            .unwrap()
            .describe()
    };
    let first = fit(Session::builder().threads(1), 1);
    assert_eq!(fit(Session::builder().threads(5), 7), first);
    assert_eq!(fit(Session::builder().memory_limit(1 << 20), 3), first);
}

#[test]
fn thresholds_shift_the_prediction() {
    let data = frame([("features", column(vec![vec![0.0]; 4])), ("label", column([0, 0, 0, 1]))]);
    let predict = |thresholds: Vec<f64>| {
        DecisionTreeClassifier::new().thresholds(thresholds).fit(&data).map(|model| predictions(&model, &data)[0])
    };
    assert_eq!((predict(vec![0.5, 0.5]).unwrap(), predict(vec![0.8, 0.2]).unwrap()), (0.0, 1.0));
    assert_fails(predict(vec![0.5]), ["thresholds", "2 classes"]);
}

#[test]
fn limits_on_leaves_and_sampling_take_effect() {
    let x = uniform(1, 200);
    let data = frame([("label", column(x.clone())), ("features", column(x.into_iter().map(|x| vec![x])))]);
    assert_eq!(DecisionTreeRegressor::new().min_weight_fraction_per_node(0.4).fit(&data).unwrap().num_nodes(), 3);
    let forest = || RandomForestRegressor::new().num_trees(3).bootstrap(false);
    let single = predictions(&DecisionTreeRegressor::new().fit(&data).unwrap(), &data);
    assert_close(&predictions(&forest().fit(&data).unwrap(), &data), &single, 1e-12);
    assert_ne!(predictions(&forest().subsampling_rate(0.5).fit(&data).unwrap(), &data), single);
    // A tree that draws no row predicts the mean.
    let mean = values::<f64>(&data, "label").iter().sum::<f64>() / 200.0;
    assert_close(&predictions(&forest().subsampling_rate(1e-9).fit(&data).unwrap(), &points([0.0])), &[mean], 1e-12);
}

#[test]
fn predictions_turn_back_into_labels_without_the_label_column() {
    let penguins = penguins(&session());
    let stages = assembling(["bill_length_mm", "flipper_length_mm"]).stage(StringIndexer::new("species", "label"));
    let model = stages
        .stage(RandomForestClassifier::new())
        .stage(IndexToString::new("prediction", "guess"))
        .fit(&penguins)
        .unwrap();
    assert_eq!(values::<String>(&model.transform(&penguins.drop(["species"]).unwrap()).unwrap(), "guess")[0], "Adelie");

    let by_island =
        Pipeline::new().stage(StringIndexer::new("island", "site")).stage(VectorAssembler::new(["site"], "features"));
    assert_fails(
        by_island.fit(&penguins).unwrap().transform(&penguins.drop(["island"]).unwrap()),
        ["stage 1", "no column \"island\""],
    );
}
