//! Fits the classifiers that are not trees.

mod classes;
mod linear_svc;
mod logistic;
mod naive_bayes;

pub(crate) use classes::{Classes, add_at};
