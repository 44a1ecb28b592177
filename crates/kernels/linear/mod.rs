//! Models whose prediction depends on linear functions of the features, the margins.
//!
//! [`Predictor`] sums a [`Loss`] and its derivatives over rows in one fused pass, and [`minimise`] finds the optimum.

mod family;
mod loss;
mod minimise;
mod sums;

pub use family::{Family, Glm, Link};
pub use loss::Loss;
pub use minimise::{Evaluation, Method, Minimum, minimise};
pub use sums::{Predictor, Sums};
