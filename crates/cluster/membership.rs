//! Who belongs to the cluster, and what is undone when a member leaves.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ballista_core::JobId;
use ballista_core::serde::protobuf::ExecutorStoppedParams;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpc;
use ballista_scheduler::scheduler_server::SchedulerServer;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use futures::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;
use tindra_core::remote::{Load, Member};
use tindra_model::storage;
use tokio::sync::watch;

use crate::cluster::is_loopback;
use crate::control::{BUILD, Call, ExecutorStatus, News, Roster, Status};
use crate::failure;

pub(crate) type Ballista = SchedulerServer<LogicalPlanNode, PhysicalPlanNode>;

/// A driver's folder is emptied again after this long, for the tasks that were still writing.
const SECOND_SWEEP: Duration = Duration::from_secs(30);

pub(crate) struct Membership {
    storage: PathBuf,
    pub ballista: OnceLock<Ballista>,
    roster: watch::Sender<Roster>,
    work: watch::Sender<()>,
    /// Each executor's address and last report.
    reports: Mutex<HashMap<String, (String, Load)>>,
    /// The jobs of each driver whose results it may still want.
    jobs: Mutex<HashMap<u64, HashSet<JobId>>>,
}

/// Runs when the stream that holds it is dropped.
struct OnLeaving(Option<Box<dyn FnOnce() + Send>>);

impl Drop for OnLeaving {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|leave| leave());
    }
}

/// The value now and after each change.
fn changes<T: Send + Sync + 'static>(sender: &watch::Sender<T>, news: fn(&T) -> News) -> BoxStream<'static, News> {
    let mut receiver = sender.subscribe();
    receiver.mark_changed();
    let next = move |mut receiver: watch::Receiver<T>| async move {
        receiver.changed().await.ok()?;
        let news = news(&receiver.borrow_and_update());
        Some((news, receiver))
    };
    stream::unfold(receiver, next).boxed()
}

impl Membership {
    pub fn new(storage: PathBuf) -> Arc<Self> {
        let (roster, work) = (watch::Sender::default(), watch::Sender::default());
        Arc::new(Self {
            storage,
            ballista: OnceLock::new(),
            roster,
            work,
            reports: Mutex::default(),
            jobs: Mutex::default(),
        })
    }

    fn ballista(&self) -> &Ballista {
        self.ballista.get().expect("it is set before the port is served")
    }

    pub fn has_executor(&self, id: &str) -> bool {
        self.reports.lock().contains_key(id)
    }

    pub fn announce_work(&self) {
        self.work.send_replace(());
    }

    /// So that the job is cancelled if its driver leaves.
    pub fn note_job(&self, driver: &str, job: &JobId) {
        if let Ok(driver) = driver.parse() {
            self.jobs.lock().entry(driver).and_modify(|jobs| _ = jobs.insert(job.clone()));
        }
    }

    /// `host` is the caller's, as the scheduler sees it.
    pub fn answer(self: &Arc<Self>, call: Call, host: String) -> BoxStream<'static, News> {
        match call {
            Call::Drive => return self.admit_driver(),
            Call::Execute(member, named, port) => return self.admit_executor(member, named, host, port),
            Call::Status => return stream::iter([News::Status(self.status())]).boxed(),
            Call::Report(id, load) => self.reports.lock().get_mut(&id).into_iter().for_each(|(_, known)| *known = load),
            Call::Tell(driver, tickets, finished) => {
                for job in finished.into_iter().map(JobId::from) {
                    self.jobs.lock().entry(driver).and_modify(|jobs| _ = jobs.remove(&job));
                    self.ballista().state.executor_manager.clean_up_job_data(job);
                }
                self.roster.send_modify(|roster| _ = roster.tickets.entry(driver).and_modify(|known| *known = tickets));
            }
        }
        stream::empty().boxed()
    }

    fn welcome(
        &self,
        driver: u64,
        host: String,
        news: BoxStream<'static, News>,
        leave: impl FnOnce() + Send + 'static,
    ) -> BoxStream<'static, News> {
        let welcome = News::Welcome { driver, host, storage: self.storage.clone() };
        let leaving = OnLeaving(Some(Box::new(leave)));
        let later = stream::select(changes(&self.roster, |roster| News::Roster(roster.clone())), news);
        stream::iter([welcome]).chain(later).inspect(move |_| _ = &leaving).boxed()
    }

    fn admit_driver(self: &Arc<Self>) -> BoxStream<'static, News> {
        let (members, mut driver) = (self.clone(), 0);
        self.roster.send_modify(|roster| {
            driver = roster.drivers.add();
            roster.tickets.insert(driver, Default::default());
        });
        self.jobs.lock().insert(driver, HashSet::new());
        self.welcome(driver, String::new(), stream::empty().boxed(), move || {
            drop(tokio::spawn(members.dismiss_driver(driver)))
        })
    }

    async fn dismiss_driver(self: Arc<Self>, driver: u64) {
        self.roster.send_modify(|roster| {
            roster.drivers.remove(driver);
            roster.tickets.remove(&driver);
        });
        let jobs = self.jobs.lock().remove(&driver);
        for job in jobs.into_iter().flatten() {
            // This also removes the results of a job that has ended. It fails only if the scheduler is stopping.
            let _ = self.ballista().cancel_job(job).await;
        }
        for pause in [Duration::ZERO, SECOND_SWEEP] {
            let folder = self.storage.join(driver.to_string());
            tokio::time::sleep(pause).await;
            tokio::task::spawn_blocking(move || storage::remove_folder(&folder));
        }
    }

    fn admit_executor(
        self: &Arc<Self>,
        member: Member,
        named: Option<String>,
        seen: String,
        port: u16,
    ) -> BoxStream<'static, News> {
        if named.as_deref().is_some_and(is_loopback) && !is_loopback(&seen) {
            let cause = "other machines could not reach this executor on loopback; start it with --bind 0.0.0.0:50051";
            return stream::iter([News::Refused(failure(cause))]).boxed();
        }
        let (members, id, host) = (self.clone(), member.id.clone(), named.unwrap_or(seen));
        self.reports.lock().insert(id.clone(), (format!("{host}:{port}"), Load::default()));
        self.roster.send_modify(|roster| roster.executors.push(member));
        self.welcome(0, host, changes(&self.work, |()| News::Work), move || {
            drop(tokio::spawn(members.dismiss_executor(id)))
        })
    }

    async fn dismiss_executor(self: Arc<Self>, id: String) {
        if let Some((address, _)) = self.reports.lock().remove(&id) {
            tindra_core::warning!("the executor at {address} has left");
        }
        self.roster.send_modify(|roster| roster.executors.retain(|executor| executor.id != id));
        let stopped = ExecutorStoppedParams { executor_id: id, reason: "its connection closed".into() };
        // It fails only if the scheduler is stopping.
        let _ = self.ballista().executor_stopped(tonic::Request::new(stopped)).await;
    }

    fn status(&self) -> Status {
        let (roster, reports) = (self.roster.borrow(), self.reports.lock());
        let describe = |Member { id, threads, limit }: &Member| {
            reports.get(id).cloned().map(|(address, load)| ExecutorStatus {
                address,
                threads: *threads,
                limit: *limit,
                load,
            })
        };
        let (storage, executors) = (self.storage.clone(), roster.executors.iter().filter_map(describe).collect());
        Status {
            build: BUILD.clone(),
            storage,
            drivers: roster.tickets.len(),
            jobs: self.ballista().running_job_number(),
            executors,
        }
    }
}
