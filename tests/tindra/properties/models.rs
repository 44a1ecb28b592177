//! What the output of each iterative learner must satisfy.

use proptest::prelude::*;
use tindra::ndarray::{Array1, Array2, Axis};
use tindra::prelude::*;

use super::samples::{Sample, samples};
use super::seeded;
use crate::support::*;

fn predicted<T: tindra::Cell + Send + 'static>(model: &impl Transformer, sample: &Sample, name: &str) -> Vec<T> {
    values(&model.transform(&sample.frame()).unwrap(), name)
}

fn matrix(rows: Vec<Vec<f64>>) -> Array2<f64> {
    Array2::from_shape_vec((rows.len(), rows[0].len()), rows.concat()).unwrap()
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn logistic_regression_meets_its_optimality_conditions(sample in samples(), strength in 0.002..0.2f64, mix in 0.0..=1.0f64, binary: bool, sparse: bool) {
        let (label, features) = (if binary { "above" } else { "third" }, if sparse { "sparse" } else { "features" });
        let stage = LogisticRegression::new().label_col(label).features_col(features).weight_col("weight").standardization(false);
        let model = stage.reg_param(strength).elastic_net_param(mix).tol(1e-12).max_iter(5000).fit(&sample.frame()).unwrap();
        let (probabilities, labels) = (matrix(predicted(&model, &sample, "probability")), values::<f64>(&sample.frame(), label));
        prop_assert!(model.summary().converged && model.summary().objective_history.is_sorted_by(|a, b| a + 1e-12 >= *b));
        assert_close(&probabilities.sum_axis(Axis(1)), &vec![1.0; labels.len()], 1e-12);
        for (coefficients, class) in model.coefficient_matrix().rows().into_iter().zip(usize::from(binary)..) {
            let hits = Array1::from_iter(labels.iter().map(|&label| f64::from(label == class as f64)));
            let residuals = (hits - probabilities.column(class)) * &sample.weights / sample.weights.sum();
            prop_assert!(residuals.sum().abs() < 1e-5);
            for (feature, &coefficient) in sample.x.columns().into_iter().zip(coefficients) {
                let pull = (&feature - feature.mean().unwrap()).dot(&residuals) - strength * (1.0 - mix) * coefficient;
                let excess = if coefficient == 0.0 { pull.abs() - strength * mix } else { (pull - (strength * mix).copysign(coefficient)).abs() };
                prop_assert!(excess < 1e-5 * (1.0 + feature.std(0.0)), "{excess}");
            }
        }
    }

    #[test]
    fn no_nudge_improves_a_support_vector_machine(sample in samples(), strength in 0.01..1.0f64) {
        let model = LinearSVC::new().label_col("above").reg_param(strength).fit(&sample.frame()).unwrap();
        let (signs, stds) = (Array1::from(values::<f64>(&sample.frame(), "above")) * 2.0 - 1.0, sample.x.std_axis(Axis(0), 1.0));
        let cost = |coefficients: &Array1<f64>, intercept: f64| {
            let hinges = (1.0 - (sample.x.dot(coefficients) + intercept) * &signs).mapv(|loss| loss.max(0.0));
            hinges.mean().unwrap() + strength * (coefficients * &stds).pow2().sum() / 2.0
        };
        let (best, means) = (model.coefficients().to_owned(), sample.x.mean_axis(Axis(0)).unwrap());
        for seed in 0..30 {
            let nudge = Array1::from(uniform(seed, best.len())) / &stds * 0.05;
            let intercept = model.intercept() - nudge.dot(&means) + 0.05 * uniform(seed + 30, 1)[0];
            prop_assert!(cost(&best, model.intercept()) <= cost(&(&best + &nudge), intercept) + 2e-4);
        }
    }

    #[test]
    fn canonical_links_leave_residuals_orthogonal_to_the_features(sample in samples(), poisson: bool) {
        let stage = GeneralizedLinearRegression::new().label_col("class").weight_col("weight").tol(1e-12);
        let model = stage.family(if poisson { GlmFamily::Poisson } else { GlmFamily::Gaussian }).fit(&sample.frame()).unwrap();
        let residuals = (Array1::from(values::<f64>(&sample.frame(), "class")) - Array1::from(predicted::<f64>(&model, &sample, "prediction"))) * &sample.weights;
        prop_assert!(model.summary().converged && residuals.sum().abs() < 1e-7 && residuals.dot(&sample.x).iter().all(|product| product.abs() < 1e-5));
    }

    #[test]
    fn gaussian_naive_bayes_follows_bayes_rule(sample in samples()) {
        let model = NaiveBayes::new().label_col("above").model_type(NaiveBayesType::Gaussian).fit(&sample.frame()).unwrap();
        let (labels, floor) = (values::<f64>(&sample.frame(), "above"), 1e-9 * sample.x.var_axis(Axis(0), 0.0).fold(0.0, |most, &v| v.max(most)));
        let [no, yes] = [0.0, 1.0].map(|class| {
            let own = sample.x.select(Axis(0), &Vec::from_iter((0..labels.len()).filter(|&row| labels[row] == class)));
            let (means, variances) = (own.mean_axis(Axis(0)).unwrap(), own.var_axis(Axis(0), 0.0) + floor);
            (own.nrows() as f64).ln() - ((&sample.x - &means).pow2() / &variances + variances.ln()).sum_axis(Axis(1)) / 2.0
        });
        assert_close(matrix(predicted(&model, &sample, "probability")).column(1), &(1.0 / (1.0 + (no - yes).exp())).to_vec(), 1e-8);
    }

    #[test]
    fn boosting_is_trees_fitted_to_what_the_earlier_ones_left(sample in samples(), depth in 1..5usize) {
        let model = GBTRegressor::new().max_depth(depth).max_iter(4).min_instances_per_node(5).fit(&sample.frame()).unwrap();
        let mut sums = Array1::zeros(sample.y.len());
        for (factor, step) in [(1.0, 1.0), (2.0, 0.1), (2.0, 0.1), (2.0, 0.1)] {
            let left = Sample { y: (&sample.y - &sums) * factor, ..sample.clone() };
            let tree = DecisionTreeRegressor::new().max_depth(depth).min_instances_per_node(5).fit(&left.frame()).unwrap();
            sums += &(Array1::from(predicted::<f64>(&tree, &sample, "prediction")) * step);
        }
        assert_close(&sums, &predicted::<f64>(&model, &sample, "prediction"), 1e-7);
        assert_close(model.summary().training_loss.last(), &[(&sample.y - &sums).pow2().mean().unwrap()], 1e-7);
    }

    #[test]
    fn boosted_classes_lower_the_log_loss_that_they_report(sample in samples(), binary: bool, rate in 0.7..=1.0f64) {
        let label = if binary { "above" } else { "third" };
        let model = GBTClassifier::new().label_col(label).max_iter(8).max_depth(2).subsampling_rate(rate).fit(&sample.frame()).unwrap();
        let log_loss = MulticlassClassificationEvaluator::f1().label_col(label).metric_name(MulticlassMetric::LogLoss);
        let losses = &model.summary().training_loss;
        assert_close(losses.last(), &[2.0 * log_loss.evaluate(&model.transform(&sample.frame()).unwrap()).unwrap()], 1e-9);
        prop_assert!(losses[7] < losses[0]);
    }

    #[test]
    fn bisected_clusters_have_the_sizes_and_cost_that_are_reported(sample in samples(), k in 2..9usize) {
        let model = BisectingKMeans::new().k(k).weight_col("weight").seed(sample.seed).fit(&sample.frame()).unwrap();
        let clusters: Vec<usize> = predicted::<i64>(&model, &sample, "prediction").into_iter().map(|cluster| cluster as usize).collect();
        let distances = (&sample.x - &model.cluster_centers().select(Axis(0), &clusters)).pow2().sum_axis(Axis(1));
        assert_close(&[model.summary().training_cost], &[distances.dot(&sample.weights)], 1e-9);
        prop_assert_eq!(&model.summary().cluster_sizes, &Vec::from_iter((0..k).map(|of| clusters.iter().filter(|&&cluster| cluster == of).count())));
    }

    #[test]
    fn a_mixture_gains_likelihood_and_keeps_the_mean(sample in samples(), k in 2..4usize) {
        prop_assume!(sample.y.len() > 150);
        let model = GaussianMixture::new().k(k).max_iter(8).seed(sample.seed).fit(&sample.frame()).unwrap();
        prop_assert!(model.summary().log_likelihood_history.is_sorted_by(|a, b| a - 1e-6 <= *b));
        assert_close(&model.weights().dot(&model.means()), &sample.x.mean_axis(Axis(0)).unwrap().to_vec(), 1e-9);
        assert_close(&matrix(predicted(&model, &sample, "probability")).sum_axis(Axis(1)), &vec![1.0; sample.y.len()], 1e-12);
    }

    #[test]
    fn principal_components_are_uncorrelated_and_explain_all(sample in samples()) {
        let model = PCA::new("features", "out").k(sample.x.ncols()).fit(&sample.frame()).unwrap();
        let projected = matrix(predicted(&model, &sample, "out"));
        let centred = &projected - &projected.mean_axis(Axis(0)).unwrap();
        let shares = centred.t().dot(&centred) / (sample.x.var_axis(Axis(0), 0.0).sum() * sample.y.len() as f64);
        assert_close(&shares, Array2::from_diag(&model.explained_variance()).as_slice().unwrap(), 1e-9);
        prop_assert!(model.explained_variance().iter().is_sorted_by(|a, b| a >= b));
    }

    #[test]
    fn factors_recover_a_matrix_of_low_rank_and_recommend_its_best(seed in 0..1000u64, nonnegative: bool) {
        let factors = |seed, count: usize| Array2::from_shape_vec((count, 2), uniform(seed, 2 * count)).unwrap() + 1.0;
        let (truth, session) = (factors(seed, 30).dot(&factors(seed + 1, 20).t()), session());
        let ids = |of: fn((usize, usize)) -> usize| column(truth.indexed_iter().map(|(cell, _)| 7 * of(cell) as i64 - 50));
        let all = session.from_columns([("user", ids(|cell| cell.0)), ("item", ids(|cell| cell.1)), ("rating", column(truth.iter().copied()))]).unwrap();
        let [train, test] = all.random_split([0.9, 0.1], seed).unwrap();
        let model = ALS::new().rank(2).reg_param(1e-4).max_iter(60).nonnegative(nonnegative).seed(seed).fit(&train).unwrap();
        prop_assert!(RegressionEvaluator::rmse().label_col("rating").evaluate(&model.transform(&test).unwrap()).unwrap() < 0.05);
        prop_assert!(!nonnegative || model.item_factors().1.iter().all(|&factor| factor >= 0.0));

        let best = model.recommend_for_all_users(&session, 2).unwrap().select_expr(["recommendations[0].rating AS best"]).unwrap();
        let ratings = values::<f64>(&model.transform(&all).unwrap(), "prediction");
        assert_close(&values::<f64>(&best, "best"), &Vec::from_iter(ratings.chunks(20).map(|own| own.iter().copied().fold(0.0, f64::max))), 1e-5);
    }
}
