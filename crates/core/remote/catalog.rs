//! The types that an executor can run, by name.

use std::any::{Any, type_name};
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::array::RecordBatch;
use tindra_model::{Error, ErrorKind, Result};

use super::{Site, wire};
use crate::pass::Portable;
use crate::plan::Batches;

/// How an executor makes something that it keeps.
pub(crate) trait Recipe: Portable {
    type Made: Send + Sync + 'static;

    fn make(self, site: &Site) -> Result<Self::Made>;
}

pub(crate) type Output<'a> = &'a mut (dyn FnMut(RecordBatch) -> Result<()> + Send);

/// What an executor does with one partition of a plan's rows.
pub(crate) trait Work: Portable {
    /// A part that the driver only borrows.
    type State: Portable;

    fn run(self, state: Self::State, site: &Site, input: Batches, output: Output) -> Result<()>;
}

pub(super) type Made = Arc<dyn Any + Send + Sync>;

#[derive(Clone, Copy)]
pub(super) enum Start {
    Make(fn(&[u8], &Site) -> Result<Made>),
    Run(fn(&[u8], &Site, Batches, Output) -> Result<()>),
}

pub(crate) struct Entry {
    name: fn() -> &'static str,
    start: Start,
}

impl Entry {
    pub const fn recipe<R: Recipe>() -> Self {
        let start = Start::Make(|bytes, site| Ok(Arc::new(wire::decode::<R>(bytes)?.make(site)?)));
        Self { name: type_name::<R>, start }
    }

    pub const fn work<W: Work>() -> Self {
        let start = Start::Run(|bytes, site, input, output| {
            let (work, state) = wire::decode::<(W, W::State)>(bytes)?;
            work.run(state, site, input, output)
        });
        Self { name: type_name::<W>, start }
    }
}

/// What executors need to run one type.
pub struct Entries(pub(crate) &'static [Entry]);

inventory::collect!(Entries);

/// The user's type inside our wrappers.
fn innermost(name: &str) -> &str {
    match name.split_once('<').and_then(|(outer, rest)| Some((outer, rest.strip_suffix('>')?))) {
        Some((outer, inner)) if outer.starts_with("tindra_") => innermost(inner),
        _ => name,
    }
}

/// `machine` is what an error calls this process.
pub(super) fn find(name: &str, machine: &str) -> Result<Start> {
    static CATALOG: LazyLock<HashMap<&str, Start>> = LazyLock::new(|| {
        let entries = inventory::iter::<Entries>().flat_map(|entries| entries.0);
        entries.map(|entry| ((entry.name)(), entry.start)).collect()
    });
    CATALOG.get(name).copied().ok_or_else(|| {
        let advice = "name it in tindra::register!, and start the executors from that program";
        Error::new(ErrorKind::Cluster, format!("{} is not registered in {machine}; {advice}", innermost(name)))
    })
}

/// The name by which executors know a type.
pub(super) fn name_of<T>() -> Result<String> {
    find(type_name::<T>(), "this program").map(|_| type_name::<T>().into())
}
