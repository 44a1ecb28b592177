//! Spark's trees.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use tindra_kernels::tree::Tree;
use tindra_model::Result;
use tindra_model::classification::{DecisionTreeClassifier, GBTClassifier, RandomForestClassifier};
use tindra_model::regression::{DecisionTreeRegressor, GBTRegressor, RandomForestRegressor};
use tindra_model::tree::{BoostedState, TreeState};

use super::algebra::feature_names;
use super::{Loaded, Saved, damaged};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    id: i64,
    prediction: f64,
    /// The weight of each class; or the weight, sum and sum of squares of real labels.
    impurity_stats: Vec<f64>,
    gain: f64,
    /// Negative at a leaf.
    left_child: i64,
    right_child: i64,
    split: Split,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Split {
    feature_index: i32,
    left_categories_or_threshold: Vec<f64>,
    /// Negative for an ordered feature.
    num_categories: i32,
}

/// A tree and the gains of its splits on each feature. With `weight`, its leaves hold their predictions times that;
/// without, the weights of the classes.
fn convert(nodes: Vec<Node>, width: usize, weight: Option<f64>) -> Result<(Tree, Vec<f64>)> {
    let mut nodes: HashMap<i64, Node> = nodes.into_iter().map(|node| (node.id, node)).collect();
    let (mut tree, mut gains, mut order, mut leaves) = (Tree::default(), vec![0.0; width], vec![0], 0..);
    while let Some(id) = order.get(tree.feature.len()) {
        let Node { prediction, impurity_stats, gain, left_child, right_child, split, .. } =
            nodes.remove(id).ok_or_else(|| damaged("a tree"))?;
        let (at, left) = (tree.feature.len() as u32, split.left_categories_or_threshold);
        tree.feature.push(if left_child < 0 { -1 } else { split.feature_index });
        tree.threshold.push(left.first().copied().filter(|_| split.num_categories < 0).unwrap_or(0.0));
        // Spark looks a value up in the smaller set of categories, and sends what is not there the other way.
        tree.missing_left.push(split.num_categories >= 0 && left.len() > split.num_categories as usize / 2);
        if left_child < 0 {
            tree.child.extend(leaves.next());
            tree.values.extend(weight.map_or(impurity_stats, |weight| vec![weight * prediction]));
            continue;
        }
        tree.categories
            .extend((split.num_categories >= 0).then(|| (at, left.iter().map(|&category| category as u32).collect())));
        tree.child.push(order.len() as u32);
        order.extend([left_child, right_child]);
        let total = gains.get_mut(split.feature_index as usize).ok_or_else(|| damaged("a split"))?;
        *total += gain * impurity_stats.iter().take(if weight.is_some() { 1 } else { usize::MAX }).sum::<f64>();
    }
    Ok((tree, gains))
}

/// The nodes of each tree of an ensemble.
fn ensemble(saved: &Saved) -> Result<Vec<Vec<Node>>> {
    #[derive(Deserialize)]
    struct Row {
        #[serde(rename = "treeID")]
        tree: usize,
        #[serde(rename = "nodeData")]
        node: Node,
    }
    let mut trees = BTreeMap::<usize, Vec<Node>>::new();
    saved.rows::<Row>("data")?.into_iter().for_each(|row| trees.entry(row.tree).or_default().push(row.node));
    Ok(trees.into_values().collect())
}

fn forest(saved: &Saved, trees: Vec<Vec<Node>>, is_classifier: bool) -> Result<TreeState> {
    let (width, outputs) = (saved.count("numFeatures")?, if is_classifier { saved.count("numClasses")? } else { 1 });
    let grown =
        trees.into_iter().map(|nodes| convert(nodes, width, (!is_classifier).then_some(1.0))).collect::<Result<_>>()?;
    Ok(TreeState::new(feature_names(width), outputs, None, grown))
}

fn boosted(saved: &Saved) -> Result<BoostedState> {
    let (width, table) = (saved.count("numFeatures")?, saved.table("treesMetadata")?);
    // The columns are the tree's index, its metadata and its weight, under names that differ between versions.
    let [index, _, weight] = &table.columns()[..] else { return Err(damaged("treesMetadata")) };
    let (trees, weights) = (ensemble(saved)?, table.sort([index])?.values::<f64>(weight)?);
    if trees.len() != weights.len() {
        return Err(damaged("treesMetadata"));
    }
    let grown = trees.into_iter().zip(weights).map(|(nodes, weight)| convert(nodes, width, Some(weight)));
    Ok(BoostedState::new(feature_names(width), 1, None, &grown.collect::<Result<Vec<_>>>()?, Default::default()))
}

pub(super) fn load(saved: &Saved) -> Option<Loaded> {
    let load: fn(&Saved) -> Loaded = match saved.class.as_str() {
        "DecisionTreeClassificationModel" => {
            |saved| saved.fitted::<DecisionTreeClassifier>(forest(saved, vec![saved.rows("data")?], true)?)
        }
        "DecisionTreeRegressionModel" => {
            |saved| saved.fitted::<DecisionTreeRegressor>(forest(saved, vec![saved.rows("data")?], false)?)
        }
        "RandomForestClassificationModel" => {
            |saved| saved.fitted::<RandomForestClassifier>(forest(saved, ensemble(saved)?, true)?)
        }
        "RandomForestRegressionModel" => {
            |saved| saved.fitted::<RandomForestRegressor>(forest(saved, ensemble(saved)?, false)?)
        }
        "GBTClassificationModel" => |saved| saved.fitted::<GBTClassifier>(boosted(saved)?),
        "GBTRegressionModel" => |saved| saved.fitted::<GBTRegressor>(boosted(saved)?),
        _ => return None,
    };
    Some(load(saved))
}
