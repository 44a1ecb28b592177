//! A session's connection: it submits plans, fetches their results, and tries again if an executor is lost between.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use ballista_core::client::BallistaClient;
use ballista_core::config::{BALLISTA_CLIENT_USE_TLS, BALLISTA_JOB_NAME};
use ballista_core::extension::BallistaConfigGrpcEndpoint;
use ballista_core::serde::protobuf::execute_query_params::Query;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{ExecuteQueryParams, KeyValuePair, PartitionLocation, job_status};
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tindra_core::remote::{Cluster, Live, Member, Rule};
use tindra_model::{Error, Result};
use tokio::sync::watch;
use tonic::transport::Channel;

use crate::cluster::{Link, check_storage};
use crate::control::{self, Answers, Call, News};
use crate::server::{PATIENCE, Threads};
use crate::{MESSAGE_BYTES, codec, failure, plans, root_cause, tasks};

/// How often the scheduler hears of what can be freed.
const TELL: Duration = Duration::from_millis(250);
/// The most runs of a job whose results cannot be fetched.
const ATTEMPTS: usize = 4;
/// The results that are fetched at once.
const FETCHES: usize = 32;
/// The bytes that an executor may send ahead.
const WINDOW: u32 = 16 << 20;

pub(crate) struct Driver {
    threads: Threads,
    folder: PathBuf,
    connection: Arc<Connection>,
}

struct Connection {
    link: Link,
    number: u64,
    channel: Channel,
    /// `None` until the scheduler has told, and closed when it is gone.
    executors: watch::Receiver<Option<Vec<Member>>>,
    /// The tickets, and the jobs that are finished with, if the scheduler has yet to hear of a change.
    untold: Mutex<(Live, Option<Vec<String>>)>,
    clients: Mutex<HashMap<String, BallistaClient>>,
}

impl Driver {
    pub fn join(link: Link) -> Result<Self> {
        let threads = Threads::new(std::thread::available_parallelism()?.get().div_ceil(4))?;
        let (storage, connection) = threads.wait(async move {
            let (channel, welcome, news) = link.open(Call::Drive).await?;
            let News::Welcome { driver: number, storage, .. } = welcome else { return Err(link.lost()) };
            let (sender, executors) = watch::channel(None);
            let connection = Arc::new(Connection {
                link,
                number,
                channel,
                executors,
                untold: Mutex::default(),
                clients: Mutex::default(),
            });
            tokio::spawn(connection.clone().follow(news, sender));
            Ok((storage, connection))
        })?;
        check_storage(&storage)?;
        Ok(Self { threads, folder: storage.join(connection.number.to_string()), connection })
    }
}

impl Connection {
    /// Passes on the scheduler's news and tells it ours, until the news ends.
    async fn follow(self: Arc<Self>, mut news: Answers, executors: watch::Sender<Option<Vec<Member>>>) {
        let mut clock = tokio::time::interval(TELL);
        loop {
            tokio::select! {
                next = news.next() => {
                    let Some(Ok(News::Roster(roster))) = next else { return };
                    self.clients.lock().retain(|id, _| roster.executors.iter().any(|executor| executor.id == *id));
                    executors.send_replace(Some(roster.executors));
                }
                _ = clock.tick() => {
                    let (tickets, finished) = &mut *self.untold.lock();
                    if let Some(finished) = finished.take() {
                        let call = Call::Tell(self.number, tickets.clone(), finished);
                        let channel = self.channel.clone();
                        tokio::spawn(async move { control::call(&channel, call).await.map(drop) });
                    }
                }
            }
        }
    }

    /// The executors, waiting a while for one if there is none.
    async fn staffed(&self) -> Result<Vec<Member>> {
        let mut executors = self.executors.clone();
        let some = executors.wait_for(|executors| executors.as_ref().is_some_and(|all| !all.is_empty()));
        match tokio::time::timeout(PATIENCE, some).await {
            Ok(found) => found.map(|found| found.clone().unwrap_or_default()).map_err(|_| self.link.lost()),
            Err(_) => Err(failure(format!(
                "the cluster at {} has no executor; start one with `tindra cluster executor`",
                self.link.url
            ))),
        }
    }

    /// Ends when waiting for a job has become pointless.
    async fn hopeless(&self) -> Error {
        let mut executors = self.executors.clone();
        loop {
            if executors.wait_for(|executors| executors.as_ref().is_some_and(Vec::is_empty)).await.is_err() {
                return self.link.lost();
            }
            if let Err(error) = self.staffed().await {
                return error;
            }
        }
    }

    /// The job's id, and where its results are.
    async fn submit(&self, query: ExecuteQueryParams) -> Result<(String, Result<Vec<PartitionLocation>>)> {
        let refused = |status: tonic::Status| match status.code() {
            tonic::Code::InvalidArgument | tonic::Code::OutOfRange => {
                failure(format!("the scheduler cannot run this plan: {}", status.message()))
            }
            _ => self.link.lost(),
        };
        let mut client = SchedulerGrpcClient::new(self.channel.clone()).max_decoding_message_size(MESSAGE_BYTES);
        let mut request = tonic::Request::new(query);
        ballista_core::version::insert_version_header(request.metadata_mut());
        let mut statuses = client.execute_query_push(request).await.map_err(refused)?.into_inner();
        loop {
            let Some(job) = statuses.message().await.map_err(refused)?.ok_or_else(|| self.link.lost())?.status else {
                continue;
            };
            match job.status {
                Some(job_status::Status::Successful(done)) => return Ok((job.job_id, Ok(done.partition_location))),
                Some(job_status::Status::Failed(failed)) => {
                    let otherwise = || failure(format!("the job failed on the cluster: {}", failed.error.trim()));
                    return Ok((job.job_id, Err(tasks::unfenced(&failed.error).unwrap_or_else(otherwise))));
                }
                _ => {}
            }
        }
    }

    async fn fetch(&self, location: PartitionLocation) -> Result<Vec<RecordBatch>> {
        let (layout, executor) = (location.layout(), location.executor_meta.unwrap_or_default());
        let (host, port) = (&executor.host, executor.port as u16);
        let failed = |cause: &(dyn std::error::Error + 'static)| {
            failure(format!(
                "cannot fetch results from the executor at {host}:{port} ({}); check that the driver can reach it",
                root_cause(cause)
            ))
        };
        let (known, link) = (self.clients.lock().get(&executor.id).cloned(), self.link.clone());
        let mut client = match known {
            Some(client) => client,
            None => {
                let is_secure = link.credentials.is_some();
                let secure = BallistaConfigGrpcEndpoint::new(Arc::new(move |endpoint| Ok(link.secure(endpoint)?)));
                let client = BallistaClient::try_new(
                    host,
                    port,
                    MESSAGE_BYTES,
                    is_secure,
                    Some(Arc::new(secure)),
                    1,
                    0,
                    4 * WINDOW,
                    WINDOW,
                )
                .await;
                let client = client.map_err(|cause| failed(&cause))?;
                self.clients.lock().insert(executor.id.clone(), client.clone());
                client
            }
        };
        let partition = location.partition_id.unwrap_or_default().into();
        let batches = client.fetch_partition(&executor.id, &partition, location.file_id, layout, false).await;
        batches.map_err(|cause| failed(&cause))?.try_collect().await.map_err(|cause| failed(&cause))
    }

    async fn run(&self, query: ExecuteQueryParams) -> Result<Vec<RecordBatch>> {
        let mut attempt = 1;
        loop {
            let (job, locations) = self.submit(query.clone()).await?;
            let fetched = match locations {
                Ok(mut locations) => {
                    locations.sort_by_key(|location| location.partition_id.as_ref().map(|id| id.partition_id));
                    Ok(futures::stream::iter(locations)
                        .map(|location| self.fetch(location))
                        .buffered(FETCHES)
                        .try_concat()
                        .await)
                }
                Err(error) => Err(error),
            };
            self.untold.lock().1.get_or_insert_default().push(job);
            match fetched? {
                Err(_) if attempt < ATTEMPTS => attempt += 1,
                fetched => return fetched,
            }
        }
    }
}

impl Cluster for Driver {
    fn session(&self) -> u64 {
        self.connection.number
    }

    fn folder(&self) -> &Path {
        &self.folder
    }

    fn executors(&self) -> Result<Vec<Member>> {
        let (connection, known) = (self.connection.clone(), self.connection.executors.borrow().clone());
        known
            .filter(|all| !all.is_empty())
            .map_or_else(|| self.threads.wait(async move { connection.staffed().await }), Ok)
    }

    fn keep(&self, tickets: &Live) {
        let (known, finished) = &mut *self.connection.untold.lock();
        known.clone_from(tickets);
        finished.get_or_insert_default();
    }

    fn rules(&self, rules: Vec<Rule>) -> Vec<Rule> {
        ballista_core::optimizer::with_ballista_optimizer_rules(&rules)
    }

    fn accepts(&self, plan: &Arc<dyn ExecutionPlan>) -> bool {
        plans::accepts(plan)
    }

    fn encode(&self, plan: Arc<dyn ExecutionPlan>) -> Result<Vec<u8>> {
        codec::encode(plan)
    }

    fn run(&self, plan: Arc<dyn ExecutionPlan>) -> Result<Vec<RecordBatch>> {
        // The plan holds what it has put on the shared storage, so it is kept until the job is over.
        let (connection, (plan, mut settings)) = (self.connection.clone(), plans::submitted(plan)?);
        settings.push(KeyValuePair {
            key: BALLISTA_CLIENT_USE_TLS.into(),
            value: Some(connection.link.credentials.is_some().to_string()),
        });
        settings.push(KeyValuePair { key: BALLISTA_JOB_NAME.into(), value: Some(connection.number.to_string()) });
        let query = Some(Query::PhysicalPlan(codec::encode(plan.clone())?));
        let query = ExecuteQueryParams { query, settings, ..Default::default() };
        self.threads.wait(async move {
            tokio::select! {
                outcome = connection.run(query) => outcome,
                error = connection.hopeless() => Err(error),
            }
        })
    }
}
