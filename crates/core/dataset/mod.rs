//! Typed, lazy, partitioned collections: Spark's RDDs.

mod actions;
mod convert;
mod function;
mod pairs;
mod shuffle;
mod structs;

use std::any::type_name_of_val;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

pub use convert::Row;
pub use function::DatasetFunction;
pub(crate) use function::{Replay, Replayed};
use parking_lot::Mutex;
use tindra_kernels::random::{Purpose, Stream};
use tindra_model::param::{Param, Rule};
use tindra_model::{Error, ErrorKind, Result};

use crate::engine::{Once, Store, Stored, guard};
use crate::pass::Portable;
use crate::plan::{Items, chain, check_partitions, run_of, starts};
use crate::{DataFrame, PARTITION_ROWS, Session, StorageLevel};

/// A small collection is cut into this many partitions, so that heavy closures still use the cores.
const SMALL_PARTITIONS: usize = 64;

/// A dataset whose shuffles have run, so that any thread can compute any partition.
struct Partitions<T> {
    count: usize,
    read: Arc<dyn Fn(usize) -> Result<Items<T>> + Send + Sync>,
}

impl<T> Partitions<T> {
    fn new(count: usize, read: impl Fn(usize) -> Result<Items<T>> + Send + Sync + 'static) -> Self {
        Self { count, read: Arc::new(read) }
    }

    /// Hands one partition to `job`.
    fn with<R>(&self, index: usize, job: impl FnOnce(Items<T>) -> Result<R>) -> Result<R> {
        guard(format_args!("a closure in partition {index}"), || job((self.read)(index)?))
    }
}

impl<T> Clone for Partitions<T> {
    fn clone(&self) -> Self {
        Self { count: self.count, read: self.read.clone() }
    }
}

fn items<T: Send + 'static>(values: impl IntoIterator<Item = T, IntoIter: Send + 'static>) -> Items<T> {
    Box::new(values.into_iter().map(Ok))
}

/// Items of one Rust type, computed when an action asks for them, on the session's threads and in its budget.
/// Cloning is cheap.
///
/// Partitions depend on the data alone, so the order of the items is the same on any number of threads. Closures
/// may run more than once for an item unless the dataset is cached, and a panic in one becomes an error.
#[must_use]
pub struct Dataset<T> {
    session: Session,
    /// Runs on the driver, and may run other jobs.
    open: Open<T>,
    /// If this is a cache: what it keeps, and how that is computed.
    cache: Option<(Kept<T>, Open<T>)>,
    /// The frame whose rows these are, if that is all they are.
    frame: Option<DataFrame>,
    /// Why a cluster cannot compute it.
    refusal: Option<Error>,
}

type Kept<T> = Arc<Once<Partitions<T>>>;
type Open<T> = Arc<dyn Fn() -> Result<Partitions<T>> + Send + Sync>;

impl<T> Dataset<T> {
    fn new(session: &Session, open: impl Fn() -> Result<Partitions<T>> + Send + Sync + 'static) -> Self {
        Self { session: session.clone(), open: Arc::new(open), cache: None, frame: None, refusal: None }
    }

    /// The session that computes it.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Fails on a cluster, naming the first step that cannot travel. `closure` is the type of this step's, if it has one.
    fn check_local(&self, step: &str, closure: Option<&str>) -> Result<()> {
        if self.session.is_local() {
            return Ok(());
        }
        let culprit = closure.map_or(step.into(), |closure| format!("{closure}, given to {step},"));
        let advice =
            "put the dataset's steps in a DatasetFunction that the executors have registered, and call transform";
        let refusal = || Error::new(ErrorKind::Cluster, format!("{culprit} cannot travel to a cluster; {advice}"));
        Err(self.refusal.clone().unwrap_or_else(refusal))
    }

    /// What `make` gives, or on a cluster a dataset whose actions fail.
    fn if_local<U>(&self, step: &str, closure: Option<&str>, make: impl FnOnce() -> Dataset<U>) -> Dataset<U> {
        match self.check_local(step, closure) {
            Ok(()) => make(),
            Err(error) => {
                Dataset { refusal: Some(error.clone()), ..Dataset::new(&self.session, move || Err(error.clone())) }
            }
        }
    }
}

impl<T> Clone for Dataset<T> {
    fn clone(&self) -> Self {
        let Self { session, open, cache, frame, refusal } = self;
        Self {
            session: session.clone(),
            open: open.clone(),
            cache: cache.clone(),
            frame: frame.clone(),
            refusal: refusal.clone(),
        }
    }
}

impl<T> fmt::Debug for Dataset<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Dataset<{}>", std::any::type_name::<T>())
    }
}

/// A value that closures share without copying it.
#[derive(Debug)]
pub struct Broadcast<T>(Arc<T>);

impl<T> Clone for Broadcast<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Broadcast<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl Session {
    /// A dataset of these items, in their order.
    pub fn parallelize<T: Clone + Send + Sync + 'static>(&self, values: impl IntoIterator<Item = T>) -> Dataset<T> {
        let values: Arc<[T]> = values.into_iter().collect();
        let count = values.len().min(SMALL_PARTITIONS).max(values.len() / PARTITION_ROWS);
        let partitions = Partitions::new(count, move |index| {
            let values = values.clone();
            Ok(items(run_of(values.len(), count, index).map(move |at| values[at].clone())))
        });
        Dataset::new(self, move || Ok(partitions.clone()))
    }

    /// Shares a value with the closures of datasets.
    pub fn broadcast<T: Portable>(&self, value: T) -> Broadcast<T> {
        Broadcast(Arc::new(value))
    }
}

impl<T: Send + 'static> Dataset<T> {
    /// A dataset whose partitions are made from those of this one, for each action.
    fn derive<U>(
        &self,
        derive: impl Fn(&Session, Partitions<T>) -> Result<Partitions<U>> + Send + Sync + 'static,
    ) -> Dataset<U> {
        let input = self.clone();
        self.if_local("a step of a Dataset", None, || {
            Dataset::new(&self.session, move || derive(&input.session, (input.open)()?))
        })
    }

    /// Keeps in `kept` what the first action finds.
    fn opened_into(self, kept: Kept<T>) -> Self {
        let Self { session, open, refusal, .. } = self;
        Self { refusal, ..Self::new(&session, move || kept.get_or_make(&*open)) }
    }

    fn opened_once(self) -> Self {
        self.opened_into(Arc::default())
    }

    /// Wraps each partition's items, so that adjacent steps fuse into one loop.
    fn narrow<U>(&self, step: impl Fn(Items<T>) -> Result<Items<U>> + Send + Sync + 'static) -> Dataset<U> {
        let step = Arc::new(step);
        self.derive(move |_, input| {
            let step = step.clone();
            Ok(Partitions::new(input.count, move |index| step((input.read)(index)?)))
        })
    }

    /// Each item replaced by what `f` makes of it.
    pub fn map<U: Send + 'static>(&self, f: impl Fn(T) -> U + Send + Sync + 'static) -> Dataset<U> {
        self.if_local("map", Some(type_name_of_val(&f)), || self.flat_map(move |item| Some(f(item))))
    }

    /// The items that `keep` accepts.
    pub fn filter(&self, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        self.if_local("filter", Some(type_name_of_val(&keep)), || {
            self.flat_map(move |item| keep(&item).then_some(item))
        })
    }

    /// Each item replaced by all that `f` makes of it.
    pub fn flat_map<I>(&self, f: impl Fn(T) -> I + Send + Sync + 'static) -> Dataset<I::Item>
    where
        I: IntoIterator<Item: Send + 'static, IntoIter: Send + 'static> + 'static,
    {
        let (closure, f) = (type_name_of_val(&f), Arc::new(f));
        let step = move |mut input: Items<T>| -> Result<Items<I::Item>> {
            let (f, mut current) = (f.clone(), None::<I::IntoIter>);
            Ok(Box::new(std::iter::from_fn(move || {
                loop {
                    if let Some(item) = current.as_mut().and_then(Iterator::next) {
                        return Some(Ok(item));
                    }
                    match input.next()? {
                        Ok(item) => current = Some(f(item).into_iter()),
                        Err(error) => return Some(Err(error)),
                    }
                }
            })))
        };
        self.if_local("flat_map", Some(closure), || self.narrow(step))
    }

    /// Each partition replaced by all that `f` makes of its items.
    pub fn map_partitions<I>(&self, f: impl Fn(Vec<T>) -> I + Send + Sync + 'static) -> Dataset<I::Item>
    where
        I: IntoIterator<Item: Send + 'static, IntoIter: Send + 'static>,
    {
        self.if_local("map_partitions", Some(type_name_of_val(&f)), || {
            self.narrow(move |input| Ok(items(f(input.collect::<Result<_>>()?))))
        })
    }

    /// The items of this dataset and then those of `other`.
    pub fn union(&self, other: &Self) -> Self {
        let other = other.clone();
        self.derive(move |_, ours| {
            let theirs = (other.open)()?;
            Ok(Partitions::new(ours.count + theirs.count, move |index| match index.checked_sub(ours.count) {
                Some(index) => (theirs.read)(index),
                None => (ours.read)(index),
            }))
        })
    }

    /// Each item with its position from 0. The first action counts the partitions first.
    pub fn zip_with_index(&self) -> Dataset<(T, u64)> {
        let numbered = self.derive(|session, input| {
            let starts = starts(&shuffle::survey(session, &input, actions::count)?);
            Ok(Partitions::new(input.count, move |index| {
                Ok(Box::new((input.read)(index)?.zip(starts[index]..).map(|(item, position)| Ok((item?, position)))))
            }))
        });
        numbered.opened_once()
    }

    /// Keeps each item with the chance `fraction`: the same positions that [`DataFrame::sample`](crate::DataFrame::sample) keeps.
    pub fn sample(&self, fraction: f64, seed: u64) -> Result<Self> {
        Rule::Between(0.0, 1.0).check("a fraction", &fraction.to_json())?;
        let draws = Stream::new(seed, Purpose::Split);
        Ok(self.zip_with_index().flat_map(move |(item, position)| (draws.unit(position) < fraction).then_some(item)))
    }

    /// The same items in the same order, in at most `partitions` partitions.
    pub fn coalesce(&self, partitions: usize) -> Result<Self> {
        check_partitions(partitions)?;
        Ok(self.derive(move |_, input| {
            let count = partitions.min(input.count);
            Ok(Partitions::new(count, move |index| {
                let read = input.read.clone();
                Ok(chain(run_of(input.count, count, index).map(move |index| read(index))))
            }))
        }))
    }
}

impl<T: Portable> Dataset<T> {
    /// [`Self::persist`] in memory and on disk.
    pub fn cache(&self) -> Self {
        self.persist(StorageLevel::MemoryAndDisk)
    }

    /// A dataset that keeps each partition, serialised, from when it is first computed until its last user is dropped.
    pub fn persist(&self, level: StorageLevel) -> Self {
        let cached = self.derive(move |session, input| {
            let (store, slots): (_, Vec<_>) =
                (Store::new(&session.engine, level), (0..input.count).map(|_| Mutex::new(None::<Stored<_>>)).collect());
            Ok(Partitions::new(input.count, move |index| {
                let mut slot = slots[index].lock();
                if let Some(stored) = &*slot {
                    return stored.items().map(items);
                }
                let computed = (input.read)(index)?.collect::<Result<Vec<T>>>()?;
                *slot = store.put_items(&computed)?;
                Ok(items(computed))
            }))
        });
        let kept = Arc::<Once<_>>::default();
        Self { cache: Some((kept.clone(), self.open.clone())), ..cached.opened_into(kept) }
    }

    /// Frees what [`Self::persist`] has kept, and returns the dataset as it was before that. A dataset that was built
    /// on the cached one still works, and fills the cache again. Any other dataset is returned as it is.
    pub fn unpersist(&self) -> Self {
        let Some((kept, open)) = &self.cache else { return self.clone() };
        kept.forget();
        Self { open: open.clone(), cache: None, ..self.clone() }
    }

    /// Computes the items now and keeps them on disk for as long as a dataset uses them. The new dataset needs
    /// neither this one's closures nor its files.
    pub fn checkpoint(&self) -> Result<Self> {
        self.check_local("the checkpoint of a Dataset", None)?;
        let store = Store::new(&self.session.engine, StorageLevel::DiskOnly);
        let stored = self.run(|items| store.put_items(&items.collect::<Result<Vec<T>>>()?))?;
        let partitions = shuffle::gathered(stored.into_iter().map(Vec::from_iter).collect());
        Ok(Self::new(&self.session, move || Ok(partitions.clone())))
    }
}
