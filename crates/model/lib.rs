//! Tindra's stages without the query engine: their parameters, the maths of fitted models on Arrow
//! batches, and the saved format. `tindra-ml` fits these stages and runs this same scoring code.
//!
//! A program that only scores needs this crate alone; see [`Scorer`].

pub mod atomic;
pub mod classification;
pub mod clustering;
pub mod feature;
pub mod format;
pub mod linear;
pub mod names;
pub mod param;
pub mod recommendation;
pub mod regression;
pub mod schema;
pub mod sparse;
pub mod storage;
pub mod tree;
pub mod vector;

mod error;
mod model;
mod positions;
mod record;
mod scorer;
mod stages;
mod step;
mod supervised;

pub use arrow;
pub use error::{Error, ErrorKind, Result};
pub use model::{Fitted, Learned, Load, Model, Task};
pub use record::{Datum, SparseVector};
pub use scorer::Scorer;
pub use serde_json::Value;
pub use step::{Function, Shortcut, Step};
