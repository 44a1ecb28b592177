//! The process that does the work.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use arrow_flight::flight_service_server::FlightServiceServer;
use ballista_core::extension::SessionConfigExt;
use ballista_core::registry::BallistaFunctionRegistry;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_executor::execution_loop::poll_loop;
use ballista_executor::executor_process::{ExecutorProcessConfig, structure_executor_metadata};
use ballista_executor::flight_service::BallistaFlightService;
use ballista_executor::metrics::LoggingMetricsCollector;
use datafusion::execution::SessionStateBuilder;
use futures::StreamExt;
use tindra_core::SessionBuilder;
use tindra_core::remote::{Live, Worker};
use tindra_model::Result;
use tonic::service::Routes;
use tonic::transport::Channel;

use crate::cluster::{Link, check_storage, host_of};
use crate::control::{self, Answers, Call, News};
use crate::server::{Port, Threads, private_folder};
use crate::tasks::Tasks;
use crate::{Cluster, MESSAGE_BYTES, Server, codec, failure, plans};

/// How often the scheduler hears of the load.
const REPORT: Duration = Duration::from_millis(500);

/// Configures and starts an executor. It can run the built-in stages and algorithms, and whatever the program that
/// starts it has registered.
#[must_use]
pub struct Executor {
    cluster: Cluster,
    address: SocketAddr,
    host: Option<String>,
    resources: SessionBuilder,
}

impl Executor {
    /// On a free port of loopback, with all cores and three quarters of the memory.
    pub fn new(cluster: Cluster) -> Self {
        Self {
            cluster,
            address: SocketAddr::from(([127, 0, 0, 1], 0)),
            host: None,
            resources: SessionBuilder::default(),
        }
    }

    /// The address on which others fetch its results. Any but loopback needs credentials.
    pub fn bind(self, address: SocketAddr) -> Self {
        Self { address, ..self }
    }

    /// The name by which others reach it. The default is the bound address, or if that is `0.0.0.0`, the one that the
    /// scheduler sees.
    pub fn host(self, host: &str) -> Self {
        Self { host: Some(host.into()), ..self }
    }

    /// Its threads and its memory limit.
    pub fn resources(self, resources: SessionBuilder) -> Self {
        Self { resources, ..self }
    }

    /// Joins the cluster, and works on threads of its own.
    pub fn start(self) -> Result<Server> {
        let link = self.cluster.link()?;
        let (worker, folder) = (Worker::new(self.resources.build()?, codec::decode), private_folder()?);
        let (address, work_dir) = (self.address, folder.path().to_string_lossy().into_owned());
        let host = self.host.or_else(|| (!address.ip().is_unspecified()).then(|| host_of(address.ip())));
        let mut config = ExecutorProcessConfig::default();
        let member = worker.member(config.executor_id.clone());
        let threads = Threads::new(member.threads.div_ceil(4))?;
        let (url, task) = threads.wait(async move {
            let port = Port::bind(address, link.credentials.as_ref())?;
            let (channel, welcome, news) = link.open(Call::Execute(member.clone(), host, port.address.port())).await?;
            let News::Welcome { host, storage, .. } = welcome else { return Err(link.lost()) };
            check_storage(&storage)?;
            (config.external_host, config.port, config.grpc_port) =
                (Some(host), port.address.port(), port.address.port());
            let (url, tasks) = (port.url.clone(), Tasks::new(member.threads)?);
            let executor = ballista(config, &link, &worker, (&work_dir, member.threads), &tasks);
            let scheduler = SchedulerGrpcClient::new(channel.clone()).max_decoding_message_size(MESSAGE_BYTES);
            let polling = poll_loop(
                scheduler,
                executor,
                codec::for_ballista(&worker),
                Some(tasks.poll.clone()),
                None,
                Default::default(),
            );
            let serving = port.serve(Routes::new(FlightServiceServer::new(BallistaFlightService::new(work_dir))));
            let task = tokio::spawn(async move {
                tokio::select! {
                    outcome = serving => outcome,
                    outcome = polling => outcome.map_err(|cause| failure(format!("the executor stopped: {cause}"))),
                    () = follow(&channel, news, &worker, &tasks, &member.id) => Err(link.lost()),
                }
            });
            Ok((url, task))
        })?;
        Ok(Server { threads, url, task, _files: Box::new(folder) })
    }
}

fn ballista(
    config: ExecutorProcessConfig,
    link: &Link,
    worker: &Arc<Worker>,
    (work_dir, threads): (&str, usize),
    tasks: &Tasks,
) -> Arc<ballista_executor::executor::Executor> {
    let (runtime, ours) = (worker.runtime(), link.clone());
    let secure = Arc::new(move |endpoint| Ok(ours.secure(endpoint)?));
    let settings = plans::base_config().with_ballista_override_create_grpc_client_endpoint(secure);
    Arc::new(ballista_executor::executor::Executor::new(
        structure_executor_metadata(&Arc::new(config), threads as u32),
        work_dir,
        Arc::new(move |_| Ok(runtime.clone())),
        Arc::new(move || settings.clone()),
        // The codec finds every function.
        Arc::new(BallistaFunctionRegistry::from(&SessionStateBuilder::new().build())),
        Arc::new(LoggingMetricsCollector::default()),
        threads,
        Arc::new(tasks.clone()),
    ))
}

/// Acts on the scheduler's news and reports to it, until the news ends.
async fn follow(channel: &Channel, mut news: Answers, worker: &Arc<Worker>, tasks: &Tasks, id: &str) {
    let (mut drivers, mut clock) = (Live::default(), tokio::time::interval(REPORT));
    loop {
        tokio::select! {
            next = news.next() => match next {
                Some(Ok(News::Roster(roster))) => {
                    drivers = roster.drivers.clone();
                    worker.keep_drivers(&drivers);
                    roster.tickets.iter().for_each(|(&driver, tickets)| worker.keep(driver, tickets));
                    // An executor may have left its tasks to the others.
                    tasks.poll.notify_one();
                }
                Some(Ok(_)) => tasks.poll.notify_one(),
                _ => return,
            },
            _ = clock.tick() => {
                let (channel, report) = (channel.clone(), Call::Report(id.into(), worker.load()));
                tokio::spawn(async move { control::call(&channel, report).await.map(drop) });
                let (tasks, drivers) = (tasks.clone(), drivers.clone());
                tokio::task::spawn_blocking(move || tasks.sweep(&drivers));
            }
        }
    }
}
