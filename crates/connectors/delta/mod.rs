//! Delta Lake tables. [`Session::read`] and [`DataFrame::write`] reach them by their paths, and a [`DeltaTable`]
//! changes one in place.

mod change;
mod log;
mod merge;
mod scan;
mod write;

use std::path::Path;
use std::sync::Arc;

pub use change::{Changes, DeltaTable};
pub use merge::Merge;
use tindra_core::connect::{Connector, External, WriteOptions};
use tindra_core::{DataFrame, ReadOptions, Session};
use tindra_model::{Result, storage};

struct Delta;

inventory::submit!(&Delta as &'static dyn Connector);

impl Connector for Delta {
    fn feature(&self) -> &'static str {
        "delta"
    }

    fn read(&self, session: &Session, path: &Path, options: &ReadOptions) -> Result<Arc<dyn External>> {
        let open = || Ok(Arc::new(scan::Snapshot::new(session, path, log::as_of(path, options)?)?) as _);
        at(path, open())
    }

    fn write(&self, frame: &DataFrame, path: &Path, options: &WriteOptions) -> Result<()> {
        at(path, write::write(frame, path, options))
    }
}

/// Names the table in an error that does not.
fn at<T>(path: &Path, outcome: Result<T>) -> Result<T> {
    let place = storage::shown(path);
    outcome.map_err(|error| if error.to_string().starts_with(&place) { error } else { error.context(place) })
}
