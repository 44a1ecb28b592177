use linfa::traits::Fit;
use proptest::prelude::*;
use tindra::ml::tuning::{Folds, Splitter};
use tindra::ndarray::Array1;
use tindra::prelude::*;

use super::samples::samples;
use super::seeded;
use crate::support::*;

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn least_squares_agrees_with_linfa(sample in samples(), intercept: bool) {
        let ours = LinearRegression::new().fit_intercept(intercept).fit(&sample.frame()).unwrap();
        let dataset = linfa::Dataset::new(sample.x.clone(), sample.y.clone());
        let theirs = linfa_linear::LinearRegression::new().with_intercept(intercept).fit(&dataset).unwrap();
        assert_close(ours.coefficients(), &theirs.params().to_vec(), 1e-7);
        assert_close(&[ours.intercept()], &[theirs.intercept()], 1e-7);
    }

    #[test]
    fn weighted_residuals_are_orthogonal_to_the_features(sample in samples()) {
        let residuals = sample.residuals(&LinearRegression::new().weight_col("weight").fit(&sample.frame()).unwrap()) * &sample.weights;
        prop_assert!(residuals.sum().abs() < 1e-9 && residuals.dot(&sample.x).iter().all(|product| product.abs() < 1e-7));
    }

    #[test]
    fn an_elastic_net_meets_its_optimality_conditions(sample in samples(), strength in 0.001..0.5f64, mix in 0.0..=1.0f64) {
        let model = LinearRegression::new().reg_param(strength).elastic_net_param(mix).fit(&sample.frame()).unwrap();
        let residuals = sample.residuals(&model);
        prop_assert!(model.summary().converged);
        for (feature, coefficient) in sample.x.columns().into_iter().zip(model.coefficients()) {
            let (std, coefficient) = (feature.std(0.0), *coefficient);
            let pull = feature.dot(&residuals) / sample.y.len() as f64 / std - strength * (1.0 - mix) * coefficient * std / sample.y.std(0.0);
            let excess = if coefficient == 0.0 { pull.abs() - strength * mix } else { (pull - (strength * mix).copysign(coefficient)).abs() };
            prop_assert!(excess < 1e-5, "{excess}");
        }
    }

    #[test]
    fn k_means_cost_never_rises_and_each_point_has_its_nearest_centre(sample in samples(), k in 2..9usize, random: bool) {
        let (frame, mut last_cost) = (sample.frame(), f64::INFINITY);
        let init_mode = if random { InitMode::Random } else { InitMode::Parallel };
        for rounds in 0..6 {
            let model = KMeans::new().k(k).max_iter(rounds).init_mode(init_mode).weight_col("weight").seed(sample.seed).fit(&frame).unwrap();
            let (centres, clusters) = (model.cluster_centers(), values::<i64>(&model.transform(&frame).unwrap(), "prediction"));
            let mut cost = 0.0;
            for ((point, cluster), weight) in sample.x.rows().into_iter().zip(clusters).zip(&sample.weights) {
                let distances: Vec<f64> = centres.rows().into_iter().map(|centre| (&point - &centre).pow2().sum()).collect();
                prop_assert!(distances.iter().all(|&other| distances[cluster as usize] <= other * (1.0 + 1e-12)));
                cost += weight * distances[cluster as usize];
            }
            assert_close(&[model.summary().training_cost], &[cost], 1e-10);
            prop_assert!(centres.nrows() == k && cost <= last_cost * (1.0 + 1e-12));
            last_cost = cost;
        }
    }

    #[test]
    fn probabilities_and_importances_sum_to_one(sample in samples(), trees in 1..9usize, depth in 2..9usize) {
        let model = RandomForestClassifier::new().label_col("class").num_trees(trees).max_depth(depth).seed(sample.seed).fit(&sample.frame()).unwrap();
        let output = model.transform(&sample.frame()).unwrap();
        for (probabilities, prediction) in values::<Vec<f64>>(&output, "probability").iter().zip(values::<f64>(&output, "prediction")) {
            assert_close(&[probabilities.iter().sum()], &[1.0], 1e-12);
            prop_assert!(probabilities.iter().all(|probability| (0.0..=probabilities[prediction as usize]).contains(probability)));
        }
        let importance: f64 = model.feature_importances().iter().map(|(_, share)| share).sum();
        assert_close(&[importance], &[f64::from(model.depth() > 0)], 1e-12);
    }

    #[test]
    fn a_regression_leaf_holds_the_weighted_mean_of_its_rows(sample in samples(), depth in 0..7usize) {
        let model = DecisionTreeRegressor::new().weight_col("weight").max_depth(depth).fit(&sample.frame()).unwrap();
        let predictions = values::<f64>(&model.transform(&sample.frame()).unwrap(), "prediction");
        for &leaf in &predictions {
            let weights = Array1::from_iter(predictions.iter().map(|&other| f64::from(other == leaf))) * &sample.weights;
            assert_close(&[leaf], &[weights.dot(&sample.y) / weights.sum()], 1e-9);
        }
    }

    #[test]
    fn folds_partition_the_rows_evenly(sample in samples(), count in 2..8usize) {
        let (all, mut validated) = (Vec::from_iter(0..sample.y.len() as i64), vec![]);
        for parts in Folds::default().num_folds(count).seed(sample.seed).split(&sample.frame()).unwrap() {
            let [training, validation] = parts.map(|part| values::<i64>(&part, "row"));
            prop_assert_eq!(training, all.iter().copied().filter(|row| !validation.contains(row)).collect::<Vec<_>>());
            prop_assert!((all.len() / count..=all.len().div_ceil(count)).contains(&validation.len()));
            validated.extend(validation);
        }
        validated.sort_unstable();
        prop_assert_eq!(validated, all);
    }

    #[test]
    fn folds_keep_strata_even_groups_whole_and_times_in_order(sample in samples(), count in 2..6usize) {
        let split = |folds: Folds, name: &str| {
            let parts = folds.num_folds(count).seed(sample.seed).split(&sample.frame()).unwrap();
            parts.into_iter().map(|parts| parts.map(|part| values::<f64>(&part, name))).collect::<Vec<_>>()
        };
        for [training, validation] in split(Folds::default().stratify_col("class"), "class") {
            for class in &training {
                let [rest, own] = [&training, &validation].map(|part| part.iter().filter(|other| *other == class).count());
                prop_assert!(((rest + own) / count..=(rest + own).div_ceil(count)).contains(&own));
            }
        }
        for [training, validation] in split(Folds::default().group_col("class"), "class") {
            prop_assert!(training.len() + validation.len() == sample.y.len() && !validation.iter().any(|group| training.contains(group)));
        }
        let by_time = split(Folds::default().time_col("label"), "label");
        prop_assert_eq!((by_time.len(), by_time[count - 1].concat().len()), (count, sample.y.len()));
        prop_assert!(by_time.iter().all(|[earlier, later]| !later.is_empty() && earlier.iter().all(|a| later.iter().all(|b| a < b))));
    }

    #[test]
    fn the_area_under_roc_is_the_chance_of_ranking_a_pair_rightly(sample in samples()) {
        let scores: Vec<f64> = sample.x.column(0).iter().map(|x| (x * 200.0).round()).collect();
        let labels: Vec<bool> = sample.y.iter().map(|&y| y > sample.y.mean().unwrap()).collect();
        let of_class = |class: bool| scores.iter().zip(&labels).filter(move |(_, label)| **label == class).map(|(score, _)| score);
        let wins: Vec<f64> = of_class(true).flat_map(|a| of_class(false).map(move |b| f64::from(a > b) + f64::from(a == b) / 2.0)).collect();
        let area = BinaryClassificationEvaluator::area_under_roc().evaluate(&frame([("rawPrediction", column(scores)), ("label", column(labels))]));
        assert_close(&[area.unwrap()], &[wins.iter().sum::<f64>() / wins.len() as f64], 1e-12);
    }
}
