//! The parameters common to the tree learners.

use serde_json::Value;
use tindra_kernels::tree::{Bagging, Impurity};

use crate::param::{IntoParam, Param};

/// How many features each node draws.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FeatureSubset {
    /// `All` for a single tree and for boosting; otherwise `Sqrt` for classes and `OneThird` for real values.
    Auto,
    /// Every feature.
    All,
    /// A third of them.
    OneThird,
    /// The square root of their number.
    Sqrt,
    /// The binary logarithm of their number.
    Log2,
    /// This many.
    Count(usize),
    /// This share.
    Share(f64),
}

impl FeatureSubset {
    const NAMED: [(Self, &str); 5] = [
        (Self::Auto, "auto"),
        (Self::All, "all"),
        (Self::OneThird, "onethird"),
        (Self::Sqrt, "sqrt"),
        (Self::Log2, "log2"),
    ];

    /// Fails for a count or a share that a spec could not give.
    pub(crate) fn check(self) -> crate::Result<Self> {
        crate::param::parse("feature_subset_strategy", &self.to_json())
    }

    /// The number drawn from `width` features, rounded up. `Auto` counts as `All`.
    pub fn of(self, width: usize) -> usize {
        let all = width as f64;
        let count = match self {
            Self::Auto | Self::All => all,
            Self::OneThird => all / 3.0,
            Self::Sqrt => all.sqrt(),
            Self::Log2 => all.log2(),
            Self::Count(count) => count as f64,
            Self::Share(share) => all * share,
        };
        (count.ceil() as usize).clamp(1, width)
    }
}

impl Param for FeatureSubset {
    fn to_json(&self) -> Value {
        match self {
            Self::Count(count) => count.to_string().into(),
            Self::Share(share) => format!("{share:?}").into(),
            _ => Self::NAMED.iter().find(|(subset, _)| subset == self).map(|(_, name)| *name).into(),
        }
    }

    fn from_json(value: &Value) -> Result<Self, String> {
        let text = String::from_json(value).unwrap_or_default();
        let named = Self::NAMED.iter().find(|(_, name)| crate::names::same(name, &text)).map(|(subset, _)| *subset);
        named
            .or_else(|| text.parse().ok().filter(|&count| count > 0).map(Self::Count))
            .or_else(|| text.parse().ok().filter(|&share| share > 0.0 && share <= 1.0).map(Self::Share))
            .ok_or_else(|| r#""auto", "all", "onethird", "sqrt", "log2", a count or a share up to 1.0"#.into())
    }
}

impl IntoParam<FeatureSubset> for usize {
    fn into_param(self) -> FeatureSubset {
        FeatureSubset::Count(self)
    }
}

/// The parameters of any tree learner, in one form.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each field is the parameter of the same name")]
pub struct TreeSettings {
    pub features_col: String,
    pub label_col: String,
    pub weight_col: Option<String>,
    pub impurity: Impurity,
    pub max_depth: usize,
    pub max_bins: Option<usize>,
    pub min_instances_per_node: usize,
    pub min_weight_fraction_per_node: f64,
    pub min_info_gain: f64,
    pub seed: u64,
    pub num_trees: usize,
    pub bagging: Bagging,
    pub feature_subset: FeatureSubset,
}

impl TreeSettings {
    /// The settings of a forest of trees like this one.
    pub(crate) fn in_forest(self, num_trees: usize, bagging: Bagging, subset: FeatureSubset) -> Self {
        let feature_subset = match subset {
            FeatureSubset::Auto if num_trees == 1 => FeatureSubset::All,
            FeatureSubset::Auto if self.impurity == Impurity::Variance => FeatureSubset::OneThird,
            FeatureSubset::Auto => FeatureSubset::Sqrt,
            chosen => chosen,
        };
        Self { num_trees, bagging, feature_subset, ..self }
    }
}

/// Declares a tree learner: the common parameters, then its own, which must include `impurity`.
macro_rules! tree_params {
    ($(#[$meta:meta])* $name:ident { $($own:tt)* } $($check:tt)*) => {
        $crate::supervised::supervised! {
            $(#[$meta])*
            ///
            /// NaN in a feature is a missing value, and each split learns where those go.
            $name {
                /// The most splits from the root to a leaf.
                max_depth: usize = 5, Between(0.0, 30.0);
                /// The most bins for any one feature. If unset, an ordered feature gets 32 and a categorical
                /// one as many as it has categories.
                max_bins: Option<usize> = None, Between(2.0, tindra_kernels::tree::bins::MAX_BINS as f64);
                /// The fewest rows in a child.
                min_instances_per_node: usize = 1, AtLeast(1.0);
                /// The least share of the total weight in a child.
                min_weight_fraction_per_node: f64 = 0.0, Between(0.0, 0.5);
                /// The least fall in impurity for which a node splits.
                min_info_gain: f64 = 0.0, AtLeast(0.0);
                /// The seed of every random draw, including the sample from which bin edges are found.
                seed: u64 = 0;
                $($own)*
            }
            $($check)*
        }

        impl $name {
            fn single_tree(&self) -> $crate::tree::TreeSettings {
                $crate::tree::TreeSettings {
                    features_col: self.features_col.clone(),
                    label_col: self.label_col.clone(),
                    weight_col: self.weight_col.clone(),
                    impurity: self.impurity.into(),
                    max_depth: self.max_depth,
                    max_bins: self.max_bins,
                    min_instances_per_node: self.min_instances_per_node,
                    min_weight_fraction_per_node: self.min_weight_fraction_per_node,
                    min_info_gain: self.min_info_gain,
                    seed: self.seed,
                    num_trees: 1,
                    bagging: tindra_kernels::tree::Bagging { rate: 1.0, with_replacement: false },
                    feature_subset: $crate::tree::FeatureSubset::All,
                }
            }
        }
    };
}

/// Declares a forest learner: a tree learner with the parameters of bagging.
macro_rules! forest_params {
    ($(#[$meta:meta])* $name:ident { $($own:tt)* }) => {
        $crate::tree::tree_params! {
            $(#[$meta])*
            $name {
                /// The number of trees.
                num_trees: usize = 20, Between(1.0, 1e6);
                /// The share of the rows that each tree draws.
                subsampling_rate: f64 = 1.0, Share;
                /// Whether rows are drawn with replacement.
                bootstrap: bool = true;
                /// How many features each node draws.
                feature_subset_strategy: $crate::tree::FeatureSubset = $crate::tree::FeatureSubset::Auto;
                $($own)*
            }
            check = |stage: &$name| stage.feature_subset_strategy.check();
        }

        impl $crate::tree::TreeLearner for $name {
            fn settings(&self) -> $crate::tree::TreeSettings {
                let bagging =
                    tindra_kernels::tree::Bagging { rate: self.subsampling_rate, with_replacement: self.bootstrap };
                self.single_tree().in_forest(self.num_trees, bagging, self.feature_subset_strategy)
            }
        }
    };
}

pub(crate) use {forest_params, tree_params};
