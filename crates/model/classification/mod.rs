//! Models that predict a class. Labels are the whole numbers from 0, as a `StringIndexer` makes them.

mod outputs;
mod trees;

pub use trees::{
    ClassImpurity, DecisionTreeClassificationModel, DecisionTreeClassifier, RandomForestClassificationModel,
    RandomForestClassifier,
};
