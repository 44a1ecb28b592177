//! Spark's learners that are not trees.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Deserialize;
use tindra_kernels::bisect::CentreTree;
use tindra_model::classification::{LinearSVC, LogisticRegression, NaiveBayes, NaiveBayesState};
use tindra_model::clustering::*;
use tindra_model::linear::LinearState;
use tindra_model::recommendation::{ALS, ALSState, Side};
use tindra_model::regression::{GeneralizedLinearRegression, LinearRegression, LinearRegressionState};
use tindra_model::{Fitted, Result};

use super::algebra::{Matrix, Vector, feature_names};
use super::folder::{data, read_metadata};
use super::{Loaded, Saved, damaged};

fn names_of(rows: &[Vec<f64>]) -> Vec<String> {
    feature_names(rows.first().map_or(0, Vec::len))
}

fn linear_state(coefficients: Vec<Vec<f64>>, intercepts: Vec<f64>) -> LinearState {
    LinearState {
        feature_names: names_of(&coefficients),
        coefficients,
        intercepts,
        labels: None,
        summary: Default::default(),
    }
}

fn one_margin(saved: &Saved) -> Result<LinearState> {
    data!(saved => coefficients: Vector, intercept: f64);
    Ok(linear_state(vec![coefficients.dense()?], vec![intercept]))
}

pub(super) fn load(saved: &Saved) -> Option<Loaded> {
    let load: fn(&Saved) -> Loaded = match saved.class.as_str() {
        "LinearSVCModel" => |saved| saved.fitted::<LinearSVC>(one_margin(saved)?),
        "GeneralizedLinearRegressionModel" => |saved| saved.fitted::<GeneralizedLinearRegression>(one_margin(saved)?),
        "LinearRegressionModel" => |saved| {
            let LinearState { feature_names, coefficients, intercepts, .. } = one_margin(saved)?;
            let (coefficients, summary) = (coefficients.concat(), Default::default());
            saved.fitted::<LinearRegression>(LinearRegressionState {
                feature_names,
                coefficients,
                intercept: intercepts[0],
                summary,
            })
        },
        "LogisticRegressionModel" => |saved| {
            data!(saved => coefficient_matrix: Matrix, intercept_vector: Vector, is_multinomial: bool);
            let stage = saved.params::<LogisticRegression>()?;
            // Spark passes over the threshold of a multinomial model.
            let stage = if is_multinomial { stage.threshold(0.5) } else { stage };
            Ok(Arc::new(Fitted::checked(stage, linear_state(coefficient_matrix.rows()?, intercept_vector.dense()?))?))
        },
        "NaiveBayesModel" => |saved| {
            data!(saved => pi: Vector, theta: Matrix, sigma: Matrix);
            saved.fitted::<NaiveBayes>(NaiveBayesState {
                pi: pi.dense()?,
                theta: theta.rows()?,
                sigma: sigma.rows()?,
                labels: None,
            })
        },
        "GaussianMixtureModel" => |saved| {
            data!(saved => weights: Vec<f64>, mus: Vec<Vector>, sigmas: Vec<Matrix>);
            let means = mus.into_iter().map(Vector::dense).collect::<Result<Vec<_>>>()?;
            let covariances = sigmas.into_iter().map(|matrix| Ok(matrix.rows()?.concat())).collect::<Result<_>>()?;
            let (feature_names, summary) = (names_of(&means), Default::default());
            saved.fitted::<GaussianMixture>(GaussianMixtureState {
                feature_names,
                weights,
                means,
                covariances,
                summary,
            })
        },
        "ALSModel" => |saved| {
            let (stage, state) = (
                saved.params::<ALS>()?,
                ALSState { users: side(saved, "userFactors")?, items: side(saved, "itemFactors")? },
            );
            Ok(Arc::new(Fitted::checked(stage.rank(saved.count("rank")?.max(1)), state)?))
        },
        "KMeansModel" => kmeans,
        "BisectingKMeansModel" => bisecting_kmeans,
        _ => return None,
    };
    Some(load(saved))
}

fn side(saved: &Saved, name: &str) -> Result<Side> {
    #[derive(Deserialize)]
    struct Row {
        id: i64,
        features: Vec<f32>,
    }
    let rows: BTreeMap<i64, Vec<f32>> =
        saved.rows::<Row>(name)?.into_iter().map(|row| (row.id, row.features)).collect();
    Ok(Side { ids: rows.keys().copied().collect(), factors: rows.into_values().flatten().collect() })
}

fn kmeans(saved: &Saved) -> Loaded {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Row {
        cluster_idx: usize,
        cluster_center: Vector,
    }
    let rows: BTreeMap<usize, Vector> =
        saved.rows::<Row>("data")?.into_iter().map(|row| (row.cluster_idx, row.cluster_center)).collect();
    let cluster_centers = rows.into_values().map(Vector::dense).collect::<Result<Vec<_>>>()?;
    saved.fitted::<KMeans>(KMeansState {
        feature_names: names_of(&cluster_centers),
        cluster_centers,
        summary: Default::default(),
    })
}

fn bisecting_kmeans(saved: &Saved) -> Loaded {
    #[derive(Deserialize)]
    struct Node {
        index: i64,
        center: Vector,
        children: Vec<i64>,
    }
    let mut nodes: HashMap<i64, Node> =
        saved.rows::<Node>("data/data")?.into_iter().map(|node| (node.index, node)).collect();
    let mut take = |index: i64| nodes.remove(&index).ok_or_else(|| damaged("the tree of clusters"));
    let mut order = vec![read_metadata(&saved.path("data"))?["rootId"].as_i64().ok_or_else(|| damaged("rootId"))?];
    let mut tree = CentreTree { centres: vec![], children: vec![] };
    while let Some(&index) = order.get(tree.centres.len()) {
        let Node { center, mut children, .. } = take(index)?;
        // A split that left one side empty leads straight on.
        while let [only] = children[..] {
            children = take(only)?.children;
        }
        tree.centres.push(center.dense()?);
        tree.children.push(if children.is_empty() { 0 } else { order.len() });
        order.extend(children);
    }
    saved.fitted::<BisectingKMeans>(BisectingKMeansState {
        feature_names: names_of(&tree.centres),
        tree,
        summary: Default::default(),
    })
}
