//! Fits the regressors that are not trees.

mod linear;
