//! What a scheduler and an executor share: threads for the network, a guarded port, and a way to end.

use std::net::SocketAddr;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use tempfile::TempDir;
use tindra_core::connect::finish;
use tindra_model::{Error, Result};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;

use crate::credentials::{ADVICE, Credentials};
use crate::{failure, root_cause};

/// How often a quiet connection is tested.
pub(crate) const PING: Duration = Duration::from_secs(2);
/// How long a peer may take to answer.
pub(crate) const PATIENCE: Duration = Duration::from_secs(10);

/// A runtime that may be waited for, and dropped, inside another.
pub(crate) struct Threads(Option<Runtime>);

impl Threads {
    pub fn new(count: usize) -> Result<Self> {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(count).thread_stack_size(crate::STACK_BYTES).thread_name("tindra-cluster").enable_all();
        Ok(Self(Some(builder.build()?)))
    }

    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        self.0.as_ref().expect("it is there until the drop").spawn(work)
    }

    pub fn wait<T: Send + 'static>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        finish(self.spawn(work)).map_err(|cause| failure(cause.to_string()))?
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// A temporary folder that other users cannot read.
pub(crate) fn private_folder() -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("tindra-").tempdir().map_err(|cause| Error::file(&std::env::temp_dir(), cause))
}

/// A bound port that admits only a cluster's members, unless it is on loopback and the cluster has no credentials.
pub(crate) struct Port {
    incoming: TcpIncoming,
    server: tonic::transport::Server,
    pub address: SocketAddr,
    pub url: String,
}

impl Port {
    /// Called inside a runtime.
    pub fn bind(address: SocketAddr, credentials: Option<&Credentials>) -> Result<Self> {
        let server = tonic::transport::Server::builder()
            .http2_keepalive_interval(Some(PING))
            .http2_keepalive_timeout(Some(PATIENCE));
        let server = match credentials {
            Some(credentials) => server.tls_config(credentials.server()).map_err(|cause| unusable(&cause))?,
            None if address.ip().is_loopback() => server,
            None => return Err(failure(format!("{address} is not on loopback, so it needs credentials; {ADVICE}"))),
        };
        let taken =
            |cause| failure(format!("cannot listen on {address} ({cause}); choose another address with --bind"));
        let incoming = TcpIncoming::bind(address).map_err(taken)?.with_nodelay(Some(true));
        let address = incoming.local_addr()?;
        Ok(Self {
            incoming,
            server,
            address,
            url: format!("http{}://{address}", if credentials.is_some() { "s" } else { "" }),
        })
    }

    pub async fn serve(mut self, routes: Routes) -> Result<()> {
        let outcome = self.server.add_routes(routes).serve_with_incoming(self.incoming).await;
        outcome.map_err(|cause| failure(format!("{} stopped serving: {}", self.address, root_cause(&cause))))
    }
}

pub(crate) fn unusable(cause: &tonic::transport::Error) -> Error {
    failure(format!("the credentials cannot be used ({}); {ADVICE}", root_cause(cause)))
}

/// Ends at Ctrl-C or at a request to terminate, from the moment that this is called inside a runtime.
fn interruption() -> Result<BoxFuture<'static, ()>> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        Ok(async move {
            tokio::select! { _ = interrupt.recv() => (), _ = terminate.recv() => () }
        }
        .boxed())
    }
    #[cfg(not(unix))]
    Ok(tokio::signal::ctrl_c().map(drop).boxed())
}

/// A scheduler or an executor that has started. Dropping it stops it and removes its working files.
#[must_use]
pub struct Server {
    pub(crate) threads: Threads,
    pub(crate) url: String,
    pub(crate) task: JoinHandle<Result<()>>,
    pub(crate) _files: Box<dyn Send>,
}

impl Server {
    /// Where it listens.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Runs until the process is interrupted, or with an error until an executor loses its scheduler.
    pub fn wait(self) -> Result<()> {
        let Self { threads, task, _files, .. } = self;
        let outcome = threads.wait(async move {
            tokio::select! {
                biased;
                () = interruption()? => Ok(()),
                outcome = task => outcome.map_err(|cause| failure(cause.to_string()))?,
            }
        });
        drop(threads);
        outcome
    }
}
