//! Tindra's stages without the query engine: their parameters, the maths of fitted models on Arrow
//! batches, and the saved format. `tindra-ml` fits these stages and runs this same scoring code.

pub mod atomic;
pub mod classification;
pub mod clustering;
pub mod feature;
pub mod format;
pub mod names;
pub mod param;
pub mod regression;
pub mod schema;
pub mod sparse;
pub mod tree;
pub mod vector;

mod error;
mod model;
mod positions;

pub use error::{Error, ErrorKind, Result};
pub use model::{Fitted, Function, Learned, Load, Model, Step, Task};
pub use serde_json::Value;
