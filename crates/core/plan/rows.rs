//! The partitions of a plan, which this machine or a cluster computes.

use std::marker::PhantomData;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tindra_model::Result;

use super::{Batches, Reader, stored};
use crate::engine::{Engine, gather};
use crate::pass::Portable;
use crate::remote::{Output, Recipe, Remote, Site, Ticket, Work, reply_to_each};

/// A reader, wherever it is.
#[derive(Clone)]
pub(crate) enum Rows {
    Here(Reader),
    Away(Arc<Remote>, Ticket<Reader>),
}

/// Makes a reader from another.
pub(crate) trait Derive: Portable {
    fn derive(self, input: Reader, engine: &Arc<Engine>) -> Reader;
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Derives<D: Derive>(D, Ticket<Reader>);

impl<D: Derive> Recipe for Derives<D> {
    type Made = Reader;

    fn make(self, site: &Site) -> Result<Reader> {
        Ok(self.0.derive(Reader::clone(&*site.get(&self.1)?), site.engine()))
    }
}

impl Rows {
    /// For the rows of a session that is known to be on a cluster.
    pub fn ticket(&self) -> Ticket<Reader> {
        match self {
            Self::Away(_, ticket) => ticket.clone(),
            Self::Here(_) => unreachable!("a cluster computes all plans of its session"),
        }
    }

    pub fn derive(self, engine: &Arc<Engine>, step: impl Derive) -> Result<Self> {
        Ok(match self {
            Self::Here(input) => Self::Here(step.derive(input, engine)),
            Self::Away(remote, input) => Self::Away(remote.clone(), remote.define(Derives(step, input))?),
        })
    }
}

/// Makes something small of each partition.
pub(crate) trait Visit: Portable {
    type Reply: Portable;

    fn visit(&self, engine: &Engine, index: usize, batches: Batches) -> Result<Self::Reply>;
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Visits<V>(Ticket<Reader>, PhantomData<V>);

impl<V: Visit> Work for Visits<V> {
    type State = V;

    fn run(self, visitor: V, site: &Site, input: Batches, output: Output) -> Result<()> {
        let read = site.get(&self.0)?;
        reply_to_each(site, input, output, |index| visitor.visit(site.engine(), index, read(index)?))
    }
}

#[derive(Serialize, Deserialize)]
struct CountRows;

impl Visit for CountRows {
    type Reply = usize;

    fn visit(&self, _: &Engine, _: usize, batches: Batches) -> Result<usize> {
        batches.map(|batch| Ok(batch?.num_rows())).sum()
    }
}

crate::register! { visit: CountRows; }

/// The rows of a plan without a shuffle.
pub(crate) struct Partitioned {
    pub engine: Arc<Engine>,
    pub count: usize,
    pub rows: Rows,
}

impl Partitioned {
    /// Hands `sink` the reply of each partition, in order.
    pub fn visit<V: Visit>(&self, visitor: &V, sink: impl FnMut(V::Reply) -> Result<()> + Send) -> Result<()> {
        let Self { engine, count, rows } = self;
        match rows {
            Rows::Away(remote, rows) => remote.ask((&Visits(rows.clone(), PhantomData::<V>), visitor), 0..*count, sink),
            Rows::Here(read) => {
                let visit = |visitor: &V, index| engine.backend.carry(visitor.visit(engine, index, read(index)?)?);
                engine.for_each_ordered(
                    0..*count,
                    |index| engine.backend.with(visitor, |visitor| visit(visitor, index)),
                    sink,
                )
            }
        }
    }

    /// The replies of [`Self::visit`] as a list.
    pub fn visit_all<V: Visit>(&self, visitor: &V) -> Result<Vec<V::Reply>> {
        gather(|sink| self.visit(visitor, sink))
    }

    /// The number of rows in each partition.
    pub fn sizes(&self) -> Result<Vec<usize>> {
        self.visit_all(&CountRows)
    }

    /// A reader on this machine. A cluster computes all the rows first.
    pub fn reader(&self) -> Result<Reader> {
        match &self.rows {
            Rows::Here(read) => Ok(read.clone()),
            Rows::Away(remote, _) => Ok(stored::reader(stored::store(remote, self)?, None)),
        }
    }
}

/// Makes a reader of some columns.
pub(crate) type Opener = Arc<dyn Fn(Vec<usize>) -> Result<Reader> + Send + Sync>;

/// A source that executors can read.
#[derive(Clone)]
pub(crate) struct Shipped {
    remote: Arc<Remote>,
    opener: Ticket<Opener>,
    pub count: usize,
}

#[derive(Serialize, Deserialize)]
struct Open(Ticket<Opener>, Vec<usize>);

impl Recipe for Open {
    type Made = Reader;

    fn make(self, site: &Site) -> Result<Reader> {
        site.get(&self.0)?(self.1)
    }
}

crate::register! { recipe: Open; }

impl Shipped {
    pub fn new(remote: &Arc<Remote>, count: usize, recipe: impl Recipe<Made = Opener>) -> Result<Self> {
        Ok(Self { remote: remote.clone(), opener: remote.define(recipe)?, count })
    }

    pub fn open(&self, columns: Vec<usize>) -> Result<Rows> {
        Ok(Rows::Away(self.remote.clone(), self.remote.define(Open(self.opener.clone(), columns))?))
    }
}
