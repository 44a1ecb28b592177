//! The process that drivers and executors connect to.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ballista_core::config::{BALLISTA_JOB_NAME, TaskSchedulingPolicy};
use ballista_core::extension::SessionConfigExt;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpcServer;
use ballista_scheduler::cluster::{BallistaCluster, memory};
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::metrics::NoopMetricsCollector;
use datafusion::execution::SessionStateBuilder;
use tindra_core::Session;
use tindra_core::remote::Worker;
use tindra_model::{Error, Result, storage};
use tonic::service::Routes;

use crate::cluster::MARK;
use crate::credentials::Credentials;
use crate::membership::{Ballista, Membership};
use crate::placement::Placement;
use crate::server::{Port, Threads, private_folder};
use crate::{DEFAULT_ADDRESS, MESSAGE_BYTES, Server, codec, control, failure, plans};

/// Configures and starts a scheduler.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Scheduler {
    address: Option<SocketAddr>,
    storage: Option<PathBuf>,
    credentials: Option<PathBuf>,
}

/// The folder of one run of the scheduler.
struct Folder {
    path: PathBuf,
    _temporary: Option<tempfile::TempDir>,
}

impl Drop for Folder {
    fn drop(&mut self) {
        if let Err(error) = storage::remove_folder(&self.path) {
            tindra_core::warning!("working data is left: {error}");
        }
    }
}

impl Scheduler {
    /// On loopback, with its working data in a temporary folder.
    pub fn new() -> Self {
        Self::default()
    }

    /// The address to listen on. The default is `127.0.0.1:50050`; any but loopback needs credentials and storage.
    pub fn bind(self, address: SocketAddr) -> Self {
        Self { address: Some(address), ..self }
    }

    /// A folder or an `s3://` URL for working data, which every driver and executor must reach by the same path.
    pub fn storage(self, folder: impl AsRef<Path>) -> Self {
        Self { storage: Some(folder.as_ref().into()), ..self }
    }

    /// See [`Cluster::credentials`](crate::Cluster::credentials). With them, it speaks `https`.
    pub fn credentials(self, folder: impl AsRef<Path>) -> Self {
        Self { credentials: Some(folder.as_ref().into()), ..self }
    }

    /// Starts it on threads of its own.
    pub fn start(self) -> Result<Server> {
        let address = self.address.unwrap_or(DEFAULT_ADDRESS);
        let credentials = Credentials::find(self.credentials.as_deref())?;
        let threads = Threads::new(std::thread::available_parallelism()?.get())?;
        let port = threads.wait(async move { Port::bind(address, credentials.as_ref()) })?;
        let (config, url) = (SchedulerConfig::default(), port.url.clone());
        let folder = match &self.storage {
            Some(root) => Folder {
                path: storage::absolute(root)?.join(format!("tindra-{}", config.scheduler_id)),
                _temporary: None,
            },
            None if address.ip().is_loopback() => {
                private_folder().map(|made| Folder { path: made.path().into(), _temporary: Some(made) })?
            }
            None => {
                return Err(Error::parameter(
                    "a cluster of several machines needs a shared folder or an s3:// URL; pass --storage",
                ));
            }
        };
        if let Err(error) = storage::write(&folder.path.join(MARK), control::BUILD.as_bytes()) {
            // Removing it would most likely fail too, and add a warning to this error.
            std::mem::forget(folder);
            return Err(error);
        }
        let members = Membership::new(folder.path.clone());
        let task = threads.wait(async move {
            let ballista = SchedulerGrpcServer::new(ballista(config, &members).await?);
            let routes = Routes::from(control::routes(move |call, host| members.answer(call, host)));
            Ok(tokio::spawn(port.serve(routes.add_service(
                ballista.max_decoding_message_size(MESSAGE_BYTES).max_encoding_message_size(MESSAGE_BYTES),
            ))))
        })?;
        Ok(Server { threads, url, task, _files: Box::new(folder) })
    }
}

async fn ballista(config: SchedulerConfig, members: &Arc<Membership>) -> Result<Ballista> {
    let announcer = members.clone();
    let config = SchedulerConfig {
        // For pushing, Ballista opens a port on each executor that cannot be given credentials. So executors pull, and
        // are told when to.
        scheduling_policy: TaskSchedulingPolicy::PullStaged,
        on_work_available: Some(Arc::new(move |_| announcer.announce_work())),
        task_distribution: TaskDistributionPolicy::Custom(Arc::new(Placement(members.clone()))),
        // A fit makes thousands of jobs. Their results go when the driver has fetched them, and their records at once.
        finished_job_data_clean_up_interval_seconds: 0,
        finished_job_state_clean_up_interval_seconds: 1,
        // A closed connection tells sooner, and a driver notices for itself that no executor is left.
        executor_timeout_seconds: 60,
        ..config
    };
    // It only decodes plans and encodes them again.
    let worker = Worker::new(Session::builder().threads(1).build()?, codec::decode);
    let runtime = worker.runtime();
    let state = Arc::new(move |config| {
        // Ballista ignores the session id in a request, so a job's name is its driver's number.
        let driver = SessionConfigExt::ballista_config(&config).settings().get(BALLISTA_JOB_NAME).cloned();
        let builder = SessionStateBuilder::new().with_session_id(driver.unwrap_or_default());
        Ok(builder.with_config(config).with_runtime_env(runtime.clone()).build())
    });
    let jobs = memory::InMemoryJobState::new(&config.scheduler_id, state, Arc::new(plans::base_config));
    let cluster = BallistaCluster::new(Arc::new(memory::InMemoryClusterState::default()), Arc::new(jobs));
    let (endpoint, metrics) = (config.scheduler_endpoint(), Arc::new(NoopMetricsCollector::default()));
    let mut ballista = Ballista::new(endpoint, cluster, codec::for_ballista(&worker), Arc::new(config), metrics);
    ballista.init().await.map_err(|cause| failure(format!("the scheduler cannot start: {cause}")))?;
    Ok(members.ballista.get_or_init(|| ballista).clone())
}
