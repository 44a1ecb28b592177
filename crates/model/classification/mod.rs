//! Models that predict a class. Labels are the whole numbers from 0, as a `StringIndexer` makes them.

mod boosted;
mod linear_svc;
mod logistic;
mod naive_bayes;
mod outputs;
mod trees;

pub use boosted::{ClassLoss, GBTClassificationModel, GBTClassifier};
pub use linear_svc::{LinearSVC, LinearSVCModel};
pub use logistic::{LogisticFamily, LogisticRegression, LogisticRegressionModel};
pub use naive_bayes::{NaiveBayes, NaiveBayesModel, NaiveBayesState, NaiveBayesType};
pub(crate) use outputs::as_scores;
pub use trees::{
    ClassImpurity, DecisionTreeClassificationModel, DecisionTreeClassifier, RandomForestClassificationModel,
    RandomForestClassifier,
};
