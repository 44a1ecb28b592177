//! Learners on awkward data.

use tindra::prelude::*;

use crate::support::*;

const ROWS: usize = 400;

/// One feature, and whether it is above 0 after some noise.
fn noisy(weight: impl Fn(usize) -> f64, last: f64) -> DataFrame {
    let (mut x, noise) = (uniform(1, ROWS), uniform(2, ROWS));
    x[ROWS - 1] = last;
    let labels = column(x.iter().zip(noise).map(|(x, noise)| f64::from(x + noise > 0.0)));
    frame([
        ("features", column(x.iter().map(|&x| vec![x]))),
        ("label", labels),
        ("w", column((0..ROWS).map(weight))),
        ("time", column((0..ROWS as i64).map(|row| (row - 1) / 100))),
    ])
}

#[test]
fn rows_of_weight_zero_add_no_confidence() {
    let rows = noisy(|row| f64::from(row < 10), 0.0);
    let errors = |rows: &DataFrame| {
        GeneralizedLinearRegression::new()
            .weight_col("w")
            .fit(rows)
            .unwrap()
            .summary()
            .uncertainty
            .clone()
            .unwrap()
            .standard_errors
    };
    assert_close(&errors(&rows), &errors(&rows.limit(10).unwrap()), 1e-9);
}

#[test]
fn an_outlier_is_harmless_or_refused() {
    let fit = |last| LogisticRegression::new().fit(&noisy(|_| 1.0, last));
    assert_close(fit(1e7).unwrap().coefficients(), &fit(30.0).unwrap().coefficients().to_vec(), 1e-3);
    assert_fails(fit(999_999_999.0), ["features_0", "outliers"]);
}

#[test]
fn a_model_too_large_to_hold_is_refused() {
    let rows =
        frame([("text", texts(["a b", "c"])), ("label", column([2023, 2024])), ("id", column([1, 200_000_000]))]);
    let hashed = || Pipeline::new().stage(Tokenizer::new("text", "words")).stage(HashingTF::new("words", "features"));
    assert_fails(hashed().stage(NaiveBayes::new()).fit(&rows), ["classes", "StringIndexer"]);
    assert_fails(hashed().stage(LogisticRegression::new()).fit(&rows), ["2025 classes", "StringIndexer"]);
    assert_fails(
        Pipeline::new().stage(OneHotEncoder::new("id", "features")).stage(LinearRegression::new()).fit(&rows),
        ["limit", "StringIndexer"],
    );
}

#[test]
fn a_constant_feature_hides_no_small_one_from_a_mixture() {
    let points = uniform(1, ROWS)
        .into_iter()
        .zip(uniform(2, ROWS))
        .zip(0..)
        .map(|((a, b), row)| vec![(a + 1.7 * f64::from(row % 2)) * 1e9, 0.1 * b + f64::from(row % 2), 0.0]);
    let rows = frame([("features", column(points))]);
    let clusters = values::<i64>(&GaussianMixture::new().fit(&rows).unwrap().transform(&rows).unwrap(), "prediction");
    assert!(clusters.windows(2).all(|pair| pair[0] != pair[1]));
}

#[test]
fn a_range_of_a_real_parameter_has_fractions_and_tied_times_still_make_folds() {
    let search = CrossValidator::new(
        LinearRegression::new(),
        ParamGrid::new().add_range("reg_param", 0..=1),
        RegressionEvaluator::rmse(),
    );
    let (search, rows) = (search.num_candidates(9).time_col("time"), noisy(|_| 1.0, 0.0));
    assert_eq!(search.fit(&rows).unwrap().candidates().len(), 9);
    assert_fails(search.num_folds(4).fit(&rows), ["\"time\" has 4 distinct times"]);
}

#[test]
fn patterns_split_as_in_java() {
    for (pattern, expected) in [("", "c|a| |b"), (r"\h", "ca|b")] {
        let split = RegexTokenizer::new("text", "words")
            .pattern(pattern)
            .transform(&frame([("text", texts(["ca b"]))]))
            .unwrap();
        assert_eq!(values::<String>(&split.select_expr(["array_join(words, '|') AS all"]).unwrap(), "all"), [expected]);
    }
}

#[test]
fn a_mostly_missing_column_has_its_own_quantiles() {
    let rows = frame([("x", column((0..100_000).map(|row| (row % 10_000 == 0).then_some(f64::from(row)))))]);
    let imputer = Imputer::new("x", "filled").strategy(ImputeStrategy::Median).relative_error(0.1);
    assert_eq!(values::<f64>(&imputer.fit(&rows).unwrap().transform(&rows).unwrap(), "filled")[1], 40_000.0);
}

#[test]
fn a_model_with_no_limit_on_its_rounds_loads_again() {
    let (folder, rows) = (Folder::new(), noisy(|_| 1.0, 0.0));
    let model = LinearRegression::new().max_iter(usize::MAX).fit(&rows).unwrap();
    model.save(folder.path("model")).unwrap();
    assert_eq!(LinearRegressionModel::load(folder.path("model")).unwrap().coefficients(), model.coefficients());
}
