//! The executor's side: what it keeps for each driver.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};

use datafusion::execution::TaskContext;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::physical_plan::ExecutionPlan;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tindra_model::{Error, ErrorKind, Result};

use super::catalog::{self, Made, Start};
use super::exec::Order;
use super::{Live, Member, Output, Ticket};
use crate::Session;
use crate::engine::{Engine, guard};
use crate::plan::Batches;

/// Reads what [`Cluster::encode`](super::Cluster::encode) wrote.
type Decode = fn(&Arc<Worker>, &[u8], &TaskContext) -> Result<Arc<dyn ExecutionPlan>>;

/// What an executor has done, and what it holds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Load {
    /// The tasks that it has started.
    pub tasks: u64,
    /// The partitions that it has read from input files and uploaded frames.
    pub partitions_read: u64,
    /// The bytes of its cached and prepared partitions.
    pub held: usize,
    /// The bytes of the orders that it has received.
    pub received: u64,
    /// The bytes of the results and the shuffled rows that its tasks have produced.
    pub sent: u64,
}

/// Does the work of all drivers, on one session's threads and in its budget.
pub struct Worker {
    session: Session,
    decode: Decode,
    /// The drivers as last heard of, and what is kept for each.
    sites: Mutex<(Live, HashMap<u64, Arc<Site>>)>,
    tasks: AtomicU64,
    received: AtomicU64,
    sent: AtomicU64,
}

/// What an executor keeps for one driver.
pub(crate) struct Site {
    pub session: Session,
    worker: Weak<Worker>,
    made: Mutex<HashMap<u64, Made>>,
    has_ended: AtomicBool,
}

fn cancelled() -> Error {
    Error::new(ErrorKind::Cluster, "the job was cancelled, because its driver has left")
}

impl Worker {
    /// A worker with nothing kept.
    pub fn new(session: Session, decode: Decode) -> Arc<Self> {
        let [tasks, received, sent] = [0; 3].map(AtomicU64::new);
        Arc::new(Self { session, decode, sites: Mutex::default(), tasks, received, sent })
    }

    /// What drivers need to know of it.
    pub fn member(&self, id: String) -> Member {
        Member { id, threads: self.session.threads(), limit: self.engine().storage.limit() }
    }

    /// The memory and the disk that queries share.
    pub fn runtime(&self) -> Arc<RuntimeEnv> {
        self.engine().queries.clone()
    }

    /// Its counters.
    pub fn load(&self) -> Load {
        let [tasks, received, sent] = [&self.tasks, &self.received, &self.sent].map(|count| count.load(Relaxed));
        Load {
            tasks,
            received,
            sent,
            partitions_read: self.session.partitions_read(),
            held: self.engine().storage.held(),
        }
    }

    /// Stops the work, and drops the data, of the drivers that have left.
    pub fn keep_drivers(&self, drivers: &Live) {
        let (known, sites) = &mut *self.sites.lock();
        known.clone_from(drivers);
        for (_, site) in sites.extract_if(|&driver, _| drivers.has_ended(driver)) {
            site.has_ended.store(true, Relaxed);
            site.made.lock().clear();
        }
    }

    /// Drops what a driver no longer has a ticket for.
    pub fn keep(&self, driver: u64, tickets: &Live) {
        let site = self.sites.lock().1.get(&driver).cloned();
        site.iter().for_each(|site| site.made.lock().retain(|&number, _| !tickets.has_ended(number)));
    }

    pub(super) fn engine(&self) -> &Arc<Engine> {
        &self.session.engine
    }

    pub(crate) fn site(self: &Arc<Self>, driver: u64) -> Result<Arc<Site>> {
        let (known, sites) = &mut *self.sites.lock();
        let new = || {
            let (session, worker) = (self.session.clone(), Arc::downgrade(self));
            Arc::new(Site { session, worker, made: Mutex::default(), has_ended: AtomicBool::new(false) })
        };
        if known.has_ended(driver) { Err(cancelled()) } else { Ok(sites.entry(driver).or_insert_with(new).clone()) }
    }

    pub(super) fn run(self: &Arc<Self>, order: &Order, input: Batches, output: Output) -> Result<()> {
        let site = self.site(order.driver)?;
        self.keep(order.driver, &order.tickets);
        self.tasks.fetch_add(1, Relaxed);
        let Start::Run(run) = catalog::find(&order.work, "the executor")? else { unreachable!("an order names work") };
        let mut output = |batch| {
            self.sent.fetch_add(crate::engine::bytes_of(std::slice::from_ref(&batch)) as u64, Relaxed);
            site.check().and_then(|()| output(batch))
        };
        order.parcel.open(|bytes| {
            self.received.fetch_add(bytes.len() as u64, Relaxed);
            guard("a task", || run(bytes, &site, input, &mut output))
        })
    }
}

impl std::fmt::Debug for Worker {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Worker").finish_non_exhaustive()
    }
}

impl Site {
    pub fn engine(&self) -> &Arc<Engine> {
        &self.session.engine
    }

    /// Fails once the driver has left. Long work calls this between its steps.
    pub fn check(&self) -> Result<()> {
        if self.has_ended.load(Relaxed) { Err(cancelled()) } else { Ok(()) }
    }

    /// What a ticket stands for. Two tasks that race both make it, and one is kept.
    pub fn get<T: Send + Sync + 'static>(&self, ticket: &Ticket<T>) -> Result<Arc<T>> {
        let known = self.made.lock().get(&ticket.number).cloned();
        let make = || {
            let Start::Make(make) = catalog::find(&ticket.recipe, "the executor")? else {
                unreachable!("a ticket names a recipe")
            };
            let made = ticket.parcel.open(|bytes| make(bytes, self))?;
            Ok::<_, Error>(self.made.lock().entry(ticket.number).or_insert(made).clone())
        };
        let made = known.map_or_else(make, Ok)?;
        Ok(made.downcast().expect("a ticket has the type that its recipe makes"))
    }

    pub fn decode(&self, plan: &[u8], context: &TaskContext) -> Result<Arc<dyn ExecutionPlan>> {
        let worker = self.worker.upgrade().ok_or_else(cancelled)?;
        (worker.decode)(&worker, plan, context)
    }
}
