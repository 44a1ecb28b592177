//! Functions on datasets that executors know by name.
//!
//! An executor calls the function itself, and so has all its closures. The first shuffle that has not run yet stops it
//! there; the driver has the cluster run that shuffle, and then each executor calls the function again.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tindra_model::format::TableVersion;
use tindra_model::{Error, ErrorKind, Result};

use super::convert::{numbered_schema, rows_of};
use super::{Dataset, Partitions, Row, chain};
use crate::engine::{Once, guard};
use crate::pass::Portable;
use crate::plan::{Batches, Opener, Reader, Rows, Shipped, Source};
use crate::remote::{Output, Pieces, Recipe, Remote, Site, Splitter, Ticket, Work, reply_to_each};
use crate::{DataFrame, Session};

/// Steps on a [`Dataset`] that a cluster can run, closures and all; see [`Dataset::transform`].
///
/// The value's fields travel to the executors, so they can carry parameters and lookup tables. Executors may call
/// `apply` several times: it should build the same steps each time, and run no action.
pub trait DatasetFunction: Portable {
    /// The items that go in.
    type Input: Row;
    /// The items that come out.
    type Output: Row;

    /// Adds the steps.
    fn apply(&self, items: Dataset<Self::Input>) -> Result<Dataset<Self::Output>>;
}

/// How far a function can be run.
pub(crate) enum Stage {
    Shuffle { sources: usize, targets: usize, splitter: Splitter },
    Done { count: usize, opener: Opener },
}

/// The shuffles that have run, and the first that has not.
pub(crate) struct Replay(Mutex<(std::vec::IntoIter<Pieces>, Option<Stage>)>);

impl Replay {
    /// The result of the next shuffle, or an error that ends this call of the function.
    pub(super) fn next(&self, shuffle: Stage) -> Result<Pieces> {
        let (done, pending) = &mut *self.0.lock();
        done.next().ok_or_else(|| {
            pending.get_or_insert(shuffle);
            Error::new(ErrorKind::Cluster, "a shuffle must run first")
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Replayed<F: DatasetFunction> {
    function: Arc<F>,
    input: (usize, Ticket<Reader>),
    done: Vec<Pieces>,
}

impl<F: DatasetFunction> Recipe for Replayed<F> {
    type Made = Stage;

    fn make(self, site: &Site) -> Result<Stage> {
        let (replay, read) = (Arc::new(Replay(Mutex::new((self.done.into_iter(), None)))), site.get(&self.input.1)?);
        let session = Session { replay: Some(replay.clone()), ..site.session.clone() };
        let input = Partitions::new(self.input.0, move |index| {
            let schema = numbered_schema::<F::Input>();
            Ok(chain(read(index)?.map(move |batch| rows_of::<F::Input>(&schema, &batch?))))
        });
        let finish = || {
            let output = self.function.apply(Dataset::new(&session, move || Ok(input.clone())))?.opened_once();
            let (count, source) = (output.num_partitions()?, Arc::new(output.source(numbered_schema::<F::Output>())));
            Ok(Stage::Done { count, opener: Arc::new(move |columns| source.clone().reader(columns)) })
        };
        let finished = guard(std::any::type_name::<F>(), finish);
        replay.0.lock().1.take().map_or(finished, Ok)
    }
}

/// Replies with the partitions that a stage has, and the new ones if it is a shuffle.
#[derive(Serialize, Deserialize)]
struct Inspect(Ticket<Stage>);

impl Work for Inspect {
    type State = ();

    fn run(self, (): (), site: &Site, input: Batches, output: Output) -> Result<()> {
        let shape = match *site.get(&self.0)? {
            Stage::Shuffle { sources, targets, .. } => (sources, Some(targets)),
            Stage::Done { count, .. } => (count, None),
        };
        reply_to_each(site, input, output, |_| Ok(shape))
    }
}

fn unsteady() -> Error {
    Error::new(ErrorKind::Cluster, "a DatasetFunction built other steps on another executor; build the same each time")
}

#[derive(Serialize, Deserialize)]
struct SplitterOf(Ticket<Stage>);

impl Recipe for SplitterOf {
    type Made = Splitter;

    fn make(self, site: &Site) -> Result<Splitter> {
        if let Stage::Shuffle { splitter, .. } = &*site.get(&self.0)? { Ok(splitter.clone()) } else { Err(unsteady()) }
    }
}

#[derive(Serialize, Deserialize)]
struct OpenerOf(Ticket<Stage>);

impl Recipe for OpenerOf {
    type Made = Opener;

    fn make(self, site: &Site) -> Result<Opener> {
        if let Stage::Done { opener, .. } = &*site.get(&self.0)? { Ok(opener.clone()) } else { Err(unsteady()) }
    }
}

crate::register! { work: Inspect; recipe: SplitterOf, OpenerOf; }

/// What a function makes of a frame on a cluster.
struct FunctionSource<F> {
    function: Arc<F>,
    input: DataFrame,
    remote: Arc<Remote>,
    shipped: Once<Shipped>,
}

impl<F: DatasetFunction> FunctionSource<F> {
    fn run_shuffles(&self) -> Result<Shipped> {
        let (input, mut done) = (self.input.plan.partitions()?, vec![]);
        let (remote, rows) = (&self.remote, input.rows.ticket());
        loop {
            let recipe =
                Replayed { function: self.function.clone(), input: (input.count, rows.clone()), done: done.clone() };
            let stage = Inspect(remote.define(recipe)?);
            match remote.ask_all((&stage, &()), [0])?[0] {
                (sources, Some(targets)) => {
                    done.push(remote.exchange(remote.define(SplitterOf(stage.0))?, sources, targets)?)
                }
                (count, None) => return Shipped::new(remote, count, OpenerOf(stage.0)),
            }
        }
    }
}

impl<F: DatasetFunction> Source for FunctionSource<F> {
    fn describe(&self) -> String {
        self.input.plan.described_as(std::any::type_name::<F>())
    }

    fn versions(&self) -> Vec<TableVersion> {
        self.input.plan.versions()
    }

    fn schema(&self) -> SchemaRef {
        numbered_schema::<F::Output>()
    }

    fn partitions(&self) -> Result<usize> {
        Ok(self.shipped.get_or_make(|| self.run_shuffles())?.count)
    }

    fn rows(&self) -> Option<usize> {
        None
    }

    fn open(self: Arc<Self>, columns: Vec<usize>) -> Result<Rows> {
        self.shipped.get_or_make(|| self.run_shuffles())?.open(columns)
    }

    fn is_original(&self) -> bool {
        false
    }
}

impl<T: Row> Dataset<T> {
    /// What `function` makes of this dataset. On a cluster, where a closure alone is refused, it runs on executors
    /// that have registered its type.
    pub fn transform<F: DatasetFunction<Input = T>>(&self, function: F) -> Result<Dataset<F::Output>> {
        let Some(remote) = self.session.engine.remote.clone() else { return function.apply(self.clone()) };
        let input = self.to_frame(numbered_schema::<T>().fields().iter().map(|field| field.name()))?.stable();
        let source = FunctionSource { function: Arc::new(function), input, remote, shipped: Once::default() };
        DataFrame::scan(&self.session, Arc::new(source))?.to_dataset()
    }
}
