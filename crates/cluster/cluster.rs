//! How to reach a scheduler.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use futures::StreamExt;
use tindra_core::{Session, SessionBuilder};
use tindra_model::{Error, Result, storage};
use tonic::transport::{Channel, Endpoint, Uri};

use crate::control::{self, Answers, Call, News, Status};
use crate::credentials::{ADVICE, Credentials};
use crate::driver::Driver;
use crate::server::{PATIENCE, PING, Threads, unusable};
use crate::{failure, root_cause};

/// Where a scheduler listens unless it is told otherwise.
pub const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 50050);

/// A file in the shared folder, by which a member knows that it sees the scheduler's.
pub(crate) const MARK: &str = "tindra-cluster";

/// Gives [`Session`] its way onto a cluster.
pub trait Connect {
    /// A session whose work runs on the cluster with this scheduler. For `https`, the variable `TINDRA_CREDENTIALS`
    /// names the folder of credentials; [`Cluster`] has the other settings.
    fn connect(url: &str) -> Result<Session>;
}

impl Connect for Session {
    fn connect(url: &str) -> Result<Session> {
        Cluster::new(url).connect(Session::builder())
    }
}

/// A cluster, known by its scheduler's URL. The default is `http://127.0.0.1:50050`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Cluster {
    url: String,
    credentials: Option<PathBuf>,
}

impl Default for Cluster {
    fn default() -> Self {
        Self::new(&format!("http://{DEFAULT_ADDRESS}"))
    }
}

/// An address as it stands in a URL.
pub(crate) fn host_of(address: IpAddr) -> String {
    match address.to_canonical() {
        IpAddr::V6(address) => format!("[{address}]"),
        address => address.to_string(),
    }
}

pub(crate) fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

impl Cluster {
    /// With `http` on loopback, or with `https` and credentials anywhere.
    pub fn new(url: &str) -> Self {
        Self { url: url.into(), credentials: None }
    }

    /// The folder that [`create_credentials`](crate::create_credentials) wrote. The default is the one that the
    /// variable `TINDRA_CREDENTIALS` names.
    pub fn credentials(self, folder: impl AsRef<Path>) -> Self {
        Self { credentials: Some(folder.as_ref().into()), ..self }
    }

    /// A session on this cluster. The builder's threads and memory are the driver's.
    pub fn connect(&self, driver: SessionBuilder) -> Result<Session> {
        driver.cluster(Box::new(Driver::join(self.link()?)?)).build()
    }

    /// Asks the scheduler how the cluster is doing.
    pub fn status(&self) -> Result<Status> {
        let link = self.link()?;
        Threads::new(1)?.wait(async move {
            match link.open(Call::Status).await?.1 {
                News::Status(status) => Ok(status),
                _ => Err(link.lost()),
            }
        })
    }

    pub(crate) fn link(&self) -> Result<Link> {
        let url = &self.url;
        let uri: Option<Uri> = url.parse().ok();
        let parts = uri.as_ref().and_then(|uri| Some((uri.scheme_str()?, uri.host()?, uri.port()?)));
        let credentials = match parts {
            Some(("https", ..)) => {
                let none = || {
                    Error::parameter(format!(
                        "{url} needs the cluster's credentials; give their folder as --credentials or TINDRA_CREDENTIALS"
                    ))
                };
                Some(Credentials::find(self.credentials.as_deref())?.ok_or_else(none)?)
            }
            Some(("http", host, _)) if !is_loopback(host) => {
                return Err(Error::parameter(format!(
                    "{url} is not on loopback, so it needs https and credentials; {ADVICE}"
                )));
            }
            Some(("http", ..)) if self.credentials.is_some() => {
                return Err(Error::parameter(format!(
                    "{url} takes no credentials; start it with https, or leave them out"
                )));
            }
            Some(("http", ..)) => None,
            _ => {
                return Err(Error::parameter(format!(
                    "{url:?} is not the URL of a scheduler, such as http://{DEFAULT_ADDRESS}"
                )));
            }
        };
        Ok(Link { url: url.clone(), credentials })
    }
}

/// A checked URL with its credentials.
#[derive(Clone)]
pub(crate) struct Link {
    pub url: String,
    pub credentials: Option<Credentials>,
}

impl Link {
    /// Gives an endpoint of the scheduler's or of an executor's the credentials, and notices a peer that falls silent.
    pub fn secure(&self, endpoint: Endpoint) -> Result<Endpoint> {
        let endpoint = endpoint
            .connect_timeout(PATIENCE)
            .tcp_nodelay(true)
            .http2_keep_alive_interval(PING)
            .keep_alive_timeout(PATIENCE);
        self.credentials
            .iter()
            .try_fold(endpoint, |endpoint, ours| endpoint.tls_config(ours.client()).map_err(|cause| unusable(&cause)))
    }

    fn unreachable(&self, cause: String) -> Error {
        let otherwise = if self.credentials.is_some() { "has these credentials" } else { "does not need https" };
        failure(format!(
            "cannot reach a scheduler at {} ({cause}); check that one runs there and {otherwise}",
            self.url
        ))
    }

    pub fn lost(&self) -> Error {
        failure(format!("the scheduler at {} is gone; start it again, and then this program", self.url))
    }

    /// Connects and makes a call. Returns the channel, the first answer and the later ones.
    pub async fn open(&self, call: Call) -> Result<(Channel, News, Answers)> {
        let endpoint = self
            .secure(Endpoint::from_shared(self.url.clone()).map_err(|cause| self.unreachable(root_cause(&cause)))?)?;
        let open = async {
            let channel = endpoint.connect().await.map_err(|cause| root_cause(&cause))?;
            let mut answers = control::call(&channel, call).await.map_err(|cause| root_cause(&cause))?;
            let first = answers.next().await.ok_or("it did not answer")?.map_err(|cause| root_cause(&cause))?;
            Ok((channel, first, answers))
        };
        match tokio::time::timeout(PATIENCE, open).await.unwrap_or_else(|_| Err("it did not answer".into())) {
            Ok((_, News::Refused(error), _)) => Err(error),
            opened => opened.map_err(|cause| self.unreachable(cause)),
        }
    }
}

/// Fails unless this machine sees the scheduler's folder.
pub(crate) fn check_storage(folder: &Path) -> Result<()> {
    let advice =
        "this machine cannot reach the cluster's storage; share it under the same path, and with the same user";
    storage::stamp(&folder.join(MARK)).map(drop).map_err(|error| error.context(advice))
}
