//! Prepared partitions on a cluster. An executor keeps the blocks that it is asked for while its budget allows, and can
//! make any other again from the recipes that led to it.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tindra_model::Result;

use super::prepared::{number, prepare_block};
use super::run::{outputs, run_some};
use super::{Layout, Partition, Pass, Portable, Prepare, Prepared, Refine, Shuffle, Tasks, View};
use crate::engine::{Budget, Engine, Lease, from_bytes, to_bytes};
use crate::plan::{Batches, Reader};
use crate::remote::{Output, Pieces, Recipe, Remote, Site, Space, Splitter, Ticket, Work, reply_to_each};

/// A block, with the number of rows that it was made from.
struct Built<B> {
    block: B,
    rows: usize,
    lease: Option<Lease>,
}

/// An executor's blocks.
pub(crate) struct Warm<B> {
    kept: Mutex<HashMap<usize, Arc<Built<B>>>>,
    build: Box<dyn Fn(usize) -> Result<(B, usize)> + Send + Sync>,
    /// `None` if blocks are not worth keeping.
    bytes: Option<fn(&B) -> usize>,
    budget: Arc<Budget>,
}

impl<B> Warm<B> {
    fn new<L: Layout<Block = B>>(
        site: &Site,
        build: impl Fn(usize) -> Result<(B, usize)> + Send + Sync + 'static,
    ) -> Self {
        Self {
            kept: Mutex::default(),
            build: Box::new(build),
            bytes: Some(L::bytes),
            budget: site.engine().storage.clone(),
        }
    }

    fn find(&self, index: usize) -> Option<Arc<Built<B>>> {
        self.kept.lock().get(&index).cloned()
    }

    fn get(&self, index: usize) -> Result<Arc<Built<B>>> {
        if let Some(kept) = self.find(index) {
            return Ok(kept);
        }
        let (block, rows) = (self.build)(index)?;
        let built =
            Arc::new(Built { lease: self.bytes.and_then(|bytes| self.budget.lease(bytes(&block))), block, rows });
        self.kept.lock().extend(built.lease.is_some().then(|| (index, built.clone())));
        Ok(built)
    }

    fn take(&self, index: usize) -> Result<B> {
        let kept = self.kept.lock().remove(&index).and_then(Arc::into_inner);
        kept.map_or_else(|| (self.build)(index).map(|(block, _)| block), |built| Ok(built.block))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Prepares<P: Prepare>(P, Ticket<Reader>);

impl<P: Prepare> Recipe for Prepares<P> {
    type Made = Warm<P::Block>;

    fn make(self, site: &Site) -> Result<Self::Made> {
        let read = site.get(&self.1)?;
        Ok(Warm::new::<P>(site, move |index| prepare_block(&self.0, read(index)?)))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Refines<R: Refine>(R, Ticket<Warm<R::Input>>, Arc<[Partition]>);

impl<R: Refine> Recipe for Refines<R> {
    type Made = Warm<R::Block>;

    fn make(self, site: &Site) -> Result<Self::Made> {
        let (input, Self(layout, _, at)) = (site.get(&self.1)?, self);
        Ok(Warm::new::<R>(site, move |index| Ok((layout.refine(input.take(index)?, at[index])?, at[index].rows))))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Views<V: View>(V, Ticket<Warm<V::Input>>);

impl<V: View> Recipe for Views<V> {
    type Made = Warm<V::Block>;

    fn make(self, site: &Site) -> Result<Self::Made> {
        let input = site.get(&self.1)?;
        let build = Box::new(move |index| input.get(index).map(|built| (self.0.view(&built.block), built.rows)));
        Ok(Warm { kept: Mutex::default(), build, bytes: None, budget: site.engine().storage.clone() })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Splits<S: Shuffle>(Arc<S>, Ticket<Warm<S::Input>>);

impl<S: Shuffle> Recipe for Splits<S> {
    type Made = Splitter;

    fn make(self, site: &Site) -> Result<Splitter> {
        let input = site.get(&self.1)?;
        Ok(Arc::new(move |index| {
            let pieces = self.0.split(&input.get(index)?.block).into_iter().enumerate();
            pieces
                .filter(|(_, piece)| !piece.is_empty())
                .map(|(target, piece)| Ok((target, to_bytes(&piece)?)))
                .collect()
        }))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Joins<S: Shuffle>(Arc<S>, Pieces);

impl<S: Shuffle> Recipe for Joins<S> {
    type Made = Warm<S::Block>;

    fn make(self, site: &Site) -> Result<Self::Made> {
        Ok(Warm::new::<S>(site, move |index| {
            let pieces = self.1.get(index)?.iter().map(|piece| from_bytes(piece)).collect::<Result<_>>()?;
            Ok((self.0.join(index, pieces), 0))
        }))
    }
}

/// Makes the blocks, and replies with the rows and the bytes of each.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Fill<B>(Ticket<Warm<B>>);

impl<B: Send + Sync + 'static> Work for Fill<B> {
    type State = ();

    fn run(self, (): (), site: &Site, input: Batches, output: Output) -> Result<()> {
        let blocks = site.get(&self.0)?;
        let measure = |built: Arc<Built<B>>| (built.rows, blocks.bytes.map_or(0, |bytes| bytes(&built.block)));
        reply_to_each(site, input, output, |index| blocks.get(index).map(measure))
    }
}

/// Each partition's scratch, with the turn of the pass that may use it.
type Scratches = Mutex<HashMap<usize, (u64, Box<dyn Any + Send>)>>;

#[derive(Serialize, Deserialize)]
struct NoScratch;

impl Recipe for NoScratch {
    type Made = Scratches;

    fn make(self, _: &Site) -> Result<Scratches> {
        Ok(Scratches::default())
    }
}

crate::register! { recipe: NoScratch; }

/// Counts passes, so that an executor which missed one, or runs one again, starts afresh.
#[derive(Default)]
pub(super) struct Turns(crate::engine::Once<Ticket<Scratches>>, AtomicU64);

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct RunPass<P: Pass> {
    blocks: Ticket<Warm<P::Block>>,
    partitions: Ticket<Arc<[Partition]>>,
    scratch: Option<(Ticket<Scratches>, u64)>,
}

impl<P: Pass> Work for RunPass<P> {
    type State = P;

    fn run(self, pass: P, site: &Site, input: Batches, output: Output) -> Result<()> {
        let (blocks, partitions, items) = (site.get(&self.blocks)?, site.get(&self.partitions)?, Site::items(input)?);
        let scratches = self.scratch.map(|(ticket, turn)| site.get(&ticket).map(|all| (all, turn))).transpose()?;
        let add = |pass: &P, sum: &mut P::Output, index: usize| {
            let built = site.check().and_then(|()| blocks.get(index))?;
            let scratches = scratches.as_ref().filter(|_| built.lease.is_some());
            let kept = scratches.and_then(|(all, turn)| all.lock().remove(&index).filter(|(due, _)| due == turn));
            let mut scratch: Box<P::Scratch> = kept.and_then(|(_, kept)| kept.downcast().ok()).unwrap_or_default();
            pass.add(sum, &built.block, partitions[index], &mut scratch)?;
            if let Some((all, turn)) = scratches {
                all.lock().insert(index, (turn + 1, scratch));
            }
            Ok(())
        };
        let add_all =
            |pass: &P, sum: &mut P::Output, run: &[usize]| run.iter().try_for_each(|&index| add(pass, sum, index));
        if P::ANY_ORDER {
            return Site::reply(
                output,
                items[0],
                &super::merged(&pass, |sink| outputs(site.engine(), &pass, &items, add_all, sink))?,
            );
        }
        let mut senders = items.iter();
        outputs(site.engine(), &pass, &items, add_all, &mut |sum| {
            senders.next().map_or(Ok(()), |&index| Site::reply(output, index, &sum))
        })
    }
}

/// Writes the blocks to the shared storage, which is quicker for others than making them.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Publish<B>(Ticket<Warm<B>>, Space);

impl<B: Portable> Work for Publish<B> {
    type State = ();

    fn run(self, (): (), site: &Site, input: Batches, output: Output) -> Result<()> {
        let blocks = site.get(&self.0)?;
        reply_to_each(site, input, output, |index| {
            self.1.put(&index.to_string(), &[to_bytes(&blocks.get(index)?.block)?])
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct RunTasks<T: Tasks> {
    blocks: Ticket<Warm<T::Block>>,
    count: usize,
    bytes: usize,
    published: Option<Space>,
}

impl<T: Tasks> Work for RunTasks<T> {
    type State = T;

    fn run(self, tasks: T, site: &Site, input: Batches, output: Output) -> Result<()> {
        let (blocks, engine) = (site.get(&self.blocks)?, site.engine());
        let get = |index: usize| match (blocks.find(index), &self.published) {
            (Some(kept), _) => Ok(kept),
            (None, None) => blocks.get(index),
            (None, Some(space)) => {
                let block = from_bytes(&space.get(&index.to_string())?.pop().unwrap_or_default())?;
                Ok(Arc::new(Built { block, rows: 0, lease: None }))
            }
        };
        let all = engine.map_ordered(0..self.count, get)?;
        let all: Vec<&T::Block> = all.iter().map(|built| &built.block).collect();
        let done = run_some(engine, &tasks, (&all, self.bytes), &Site::items(input)?, || site.check())?;
        done.into_iter().try_for_each(|(task, result)| Site::reply(output, task, &result))
    }
}

#[derive(Serialize, Deserialize)]
struct Numbered(Arc<[Partition]>);

impl Recipe for Numbered {
    type Made = Arc<[Partition]>;

    fn make(self, _: &Site) -> Result<Self::Made> {
        Ok(self.0)
    }
}

crate::register! { recipe: Numbered; }

/// The driver's side.
pub(super) struct Away<B> {
    pub remote: Arc<Remote>,
    blocks: Ticket<Warm<B>>,
    partitions: Ticket<Arc<[Partition]>>,
    pub bytes: usize,
    /// Whether any executor can make a block quickly, as after a shuffle.
    is_stored: bool,
}

/// Has the executors make all blocks.
fn filled<B: Send + Sync + 'static>(
    (engine, remote): (&Arc<Engine>, &Arc<Remote>),
    count: usize,
    recipe: impl Recipe<Made = Warm<B>>,
    is_stored: bool,
) -> Result<Prepared<B>> {
    let fill = Fill(remote.define(recipe)?);
    let (rows, bytes): (Vec<usize>, Vec<usize>) =
        remote.ask_all((&fill, &()), 0..count)?.into_iter().unzip::<usize, usize, _, _>();
    let (partitions, bytes) = (number(&rows), bytes.iter().sum());
    let away = Away {
        remote: remote.clone(),
        blocks: fill.0,
        partitions: remote.define(Numbered(partitions.clone()))?,
        bytes,
        is_stored,
    };
    Ok(Prepared::away(engine, partitions, away))
}

pub(super) fn prepare<P: Prepare>(
    place: (&Arc<Engine>, &Arc<Remote>),
    (count, rows): (usize, Ticket<Reader>),
    layout: P,
) -> Result<Prepared<P::Block>> {
    filled(place, count, Prepares(layout, rows), false)
}

impl<B: Send + Sync + 'static> Away<B> {
    pub fn refine<R: Refine<Input = B>>(&self, of: &Prepared<B>, layout: R) -> Result<Prepared<R::Block>> {
        let recipe = Refines(layout, self.blocks.clone(), of.partitions.clone());
        filled((&of.engine, &self.remote), of.partitions.len(), recipe, false)
    }

    pub fn view<V: View<Input = B>>(&self, of: &Prepared<B>, view: V) -> Result<Prepared<V::Block>> {
        let (remote, partitions) = (self.remote.clone(), self.partitions.clone());
        let away = Away {
            blocks: remote.define(Views(view, self.blocks.clone()))?,
            remote,
            partitions,
            bytes: 0,
            is_stored: false,
        };
        Ok(Prepared::away(&of.engine, of.partitions.clone(), away))
    }

    pub fn shuffle<S: Shuffle<Input = B>>(&self, of: &Prepared<B>, layout: S) -> Result<Prepared<S::Block>> {
        let (count, layout) = (layout.blocks(), Arc::new(layout));
        let splitter = self.remote.define(Splits(layout.clone(), self.blocks.clone()))?;
        let pieces = self.remote.exchange(splitter, of.partitions.len(), count)?;
        filled((&of.engine, &self.remote), count, Joins(layout, pieces), true)
    }

    pub fn run<P: Pass<Block = B>>(&self, pass: &P, chosen: &[usize], turns: Option<&Turns>) -> Result<P::Output> {
        let turn = |Turns(ticket, turn): &Turns| {
            Ok((ticket.get_or_make(|| self.remote.define(NoScratch))?, turn.fetch_add(1, Relaxed)))
        };
        let scratch: Result<_> = turns.map(turn).transpose();
        let work = RunPass::<P> { blocks: self.blocks.clone(), partitions: self.partitions.clone(), scratch: scratch? };
        super::merged(pass, |sink| self.remote.ask((&work, pass), chosen.iter().copied(), sink))
    }

    pub fn run_tasks<T: Tasks<Block = B>>(&self, count: usize, tasks: &T) -> Result<Vec<T::Output>>
    where
        B: Portable,
    {
        let is_shared = !self.is_stored && self.remote.cluster.executors()?.len() > 1;
        let published = is_shared.then(|| self.remote.space());
        if let Some(space) = &published {
            self.remote.ask((&Publish(self.blocks.clone(), space.clone()), &()), 0..count, |()| Ok(()))?;
        }
        let work = RunTasks::<T> { blocks: self.blocks.clone(), count, bytes: self.bytes, published };
        self.remote.ask_all((&work, tasks), 0..tasks.count())
    }
}
