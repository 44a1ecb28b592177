//! Fits the regressors that are not trees.

mod generalized;
mod linear;
