//! `tindra cluster`, and `--cluster`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use bytesize::ByteSize;
use clap::{Args, Subcommand};
use tindra::cluster::{Cluster, DEFAULT_ADDRESS, Executor, Scheduler, Server, create_credentials};
use tindra::{Error, Result, Session, SessionBuilder, column};

use crate::{Resources, terminal};

#[derive(Subcommand)]
pub enum Action {
    /// Run the scheduler, until it is interrupted
    Scheduler(Scheduling),
    /// Run an executor for the scheduler at --cluster [default: http://127.0.0.1:50050]
    Executor {
        /// The address on which others fetch its results. Any but loopback needs credentials
        #[arg(long, default_value = "127.0.0.1:0", value_name = "IP:PORT")]
        bind: SocketAddr,
        /// The name or address by which others reach it [default: that of --bind, or as the scheduler sees it]
        #[arg(long)]
        host: Option<String>,
    },
    /// Run a scheduler and executors on this machine, for a trial. --threads and --memory-limit are each executor's
    Local {
        /// The number of executors
        #[arg(long, default_value_t = 2, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
        executors: u16,
        #[command(flatten)]
        scheduling: Scheduling,
    },
    /// List the executors of the cluster at --cluster [default: http://127.0.0.1:50050]
    Status {
        /// Print a JSON object
        #[arg(long)]
        json: bool,
    },
    /// Make the certificates and the key that a cluster's processes share
    Credentials {
        /// A new folder for them
        folder: PathBuf,
    },
}

#[derive(Args)]
pub struct Scheduling {
    /// The scheduler's address. Any but loopback needs credentials and --storage
    #[arg(long, default_value_t = DEFAULT_ADDRESS, value_name = "IP:PORT")]
    bind: SocketAddr,
    /// A folder or s3:// URL for working data, the same on every machine [default: a temporary folder]
    #[arg(long, value_name = "PATH")]
    storage: Option<PathBuf>,
}

impl Scheduling {
    fn start(self, resources: &Resources) -> Result<Server> {
        let scheduler = self.storage.into_iter().fold(Scheduler::new().bind(self.bind), Scheduler::storage);
        resources.credentials.iter().fold(scheduler, Scheduler::credentials).start()
    }
}

fn cluster(resources: &Resources) -> Cluster {
    resources
        .credentials
        .iter()
        .fold(resources.cluster.as_deref().map_or_else(Cluster::default, Cluster::new), Cluster::credentials)
}

pub fn connect(builder: SessionBuilder, resources: &Resources) -> Result<Session> {
    cluster(resources).connect(builder)
}

impl Action {
    /// Fails if a flag that every command takes means nothing to this one.
    fn check(&self, resources: &Resources) -> Result<()> {
        let computes = matches!(self, Self::Executor { .. } | Self::Local { .. });
        let joins = matches!(self, Self::Executor { .. } | Self::Status { .. });
        let misplaced = [
            ("--threads", resources.threads.is_some() && !computes),
            ("--memory-limit", resources.memory_limit.is_some() && !computes),
            ("--cluster", resources.cluster.is_some() && !joins),
            ("--credentials", resources.credentials.is_some() && matches!(self, Self::Credentials { .. })),
            ("--timings", resources.timings.is_some()),
        ];
        match misplaced.iter().find(|(_, is_misplaced)| *is_misplaced) {
            Some((flag, _)) => Err(Error::parameter(format!("{flag} does not apply to this command; leave it out"))),
            None => Ok(()),
        }
    }

    pub fn run(self, builder: SessionBuilder, resources: &Resources) -> Result<()> {
        self.check(resources)?;
        let (role, server) = match self {
            Self::Scheduler(scheduling) => ("scheduler", scheduling.start(resources)?),
            Self::Executor { bind, host } => {
                let executor = Executor::new(cluster(resources)).bind(bind).resources(builder);
                ("executor", host.iter().fold(executor, |executor, host| executor.host(host)).start()?)
            }
            Self::Local { executors, scheduling } => return local(executors.into(), scheduling, resources),
            Self::Status { json } => return status(&cluster(resources), json),
            Self::Credentials { folder } => return create_credentials(folder),
        };
        terminal::print(&format!("the {role} is at {}\n", server.url())).and_then(|()| server.wait())
    }
}

/// The executors end by themselves when the scheduler does, however that is.
fn local(executors: usize, scheduling: Scheduling, resources: &Resources) -> Result<()> {
    if !scheduling.bind.ip().is_loopback() {
        return Err(Error::parameter("a local cluster is on loopback; start a scheduler and executors instead"));
    }
    let server = scheduling.start(resources)?;
    let threads = resources.threads.unwrap_or(std::thread::available_parallelism()?.get().div_ceil(executors));
    let memory = resources
        .memory_limit
        .map_or(SessionBuilder::default_memory_limit() as u64 / executors as u64, |limit| limit.as_u64());
    let mut command = Command::new(std::env::current_exe()?);
    command.args([
        "cluster",
        "executor",
        "--cluster",
        server.url(),
        "--threads",
        &threads.to_string(),
        "--memory-limit",
        &memory.to_string(),
    ]);
    command.args(resources.credentials.iter().flat_map(|folder| ["--credentials".as_ref(), folder.as_os_str()]));
    for mut child in (0..executors).map(|_| command.stdout(Stdio::piped()).spawn()).collect::<Result<Vec<_>, _>>()? {
        // An executor prints one line, once it has joined.
        let has_joined = child
            .stdout
            .take()
            .is_some_and(|mut line| std::io::Read::read(&mut line, &mut [0]).is_ok_and(|read| read > 0));
        if !has_joined {
            return Err(Error::new(tindra::ErrorKind::Cluster, "an executor did not start; its error is above"));
        }
    }
    terminal::print(&format!("the scheduler is at {}\n", server.url())).and_then(|()| server.wait())
}

fn status(cluster: &Cluster, json: bool) -> Result<()> {
    let status = cluster.status()?;
    if json {
        return terminal::print(&format!("{}\n", serde_json::json!(status)));
    }
    let (all, size) = (|| status.executors.iter(), |bytes: usize| ByteSize(bytes as u64).display().si().to_string());
    let table = Session::builder().threads(1).build()?.from_columns([
        ("executor", column(all().map(|executor| executor.address.clone()))),
        ("threads", column(all().map(|executor| executor.threads as i64))),
        ("held", column(all().map(|executor| size(executor.load.held)))),
        ("limit", column(all().map(|executor| size(executor.limit)))),
        ("tasks", column(all().map(|executor| executor.load.tasks as i64))),
        ("partitions read", column(all().map(|executor| executor.load.partitions_read as i64))),
    ])?;
    let (build, storage) = (&status.build, status.storage.display());
    terminal::print(&format!(
        "build: {build}\nstorage: {storage}\ndrivers: {}\njobs: {}\n",
        status.drivers, status.jobs
    ))?;
    terminal::print(&table.to_table(usize::MAX)?)
}
