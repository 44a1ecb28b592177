//! What members and the scheduler tell each other beside Ballista's messages: one call, answered by a stream. A member
//! belongs to the cluster for as long as the stream that answers its joining stays open.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use tindra_core::remote::{Live, Load, Member};
use tindra_model::Error;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::Channel;
use tonic::{Request, Response};
use tonic_prost::ProstCodec;

const PATH: &str = "/tindra.Control/Call";

/// Processes work together only if this is the same. `TINDRA_BUILD` lets users add the version of their own code.
pub(crate) static BUILD: LazyLock<String> = LazyLock::new(|| {
    let label = std::env::var("TINDRA_BUILD").map(|label| format!(", {label}")).unwrap_or_default();
    let (sources, engine) = (env!("TINDRA_SOURCES"), datafusion::DATAFUSION_VERSION);
    format!("{} (sources {sources}, DataFusion {engine}, {}{label})", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH)
});

#[derive(Serialize, Deserialize)]
pub(crate) enum Call {
    Drive,
    /// With the port, and the host unless the scheduler is to tell it.
    Execute(Member, Option<String>, u16),
    /// A driver's tickets, and the jobs that it has finished with.
    Tell(u64, Live, Vec<String>),
    Report(String, Load),
    Status,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Roster {
    pub executors: Vec<Member>,
    pub drivers: Live,
    pub tickets: HashMap<u64, Live>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum News {
    /// The first answer to joining: a driver's number or an executor's host, and the shared folder.
    Welcome {
        driver: u64,
        host: String,
        storage: PathBuf,
    },
    Roster(Roster),
    /// Tasks are waiting.
    Work,
    Status(Status),
    Refused(Error),
}

/// A cluster, as its scheduler sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// The build that all its processes have.
    pub build: String,
    /// Where its working data goes.
    pub storage: PathBuf,
    /// The sessions that are connected.
    pub drivers: usize,
    /// The jobs that are running.
    pub jobs: usize,
    /// In order of joining.
    pub executors: Vec<ExecutorStatus>,
}

/// An executor, as of the last second.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExecutorStatus {
    /// Its host and port.
    pub address: String,
    /// Its threads.
    pub threads: usize,
    /// The bytes that its cached and prepared partitions may hold.
    pub limit: usize,
    /// What it has done and holds.
    pub load: Load,
}

pub(crate) type Answers = BoxStream<'static, Result<News, tonic::Status>>;

fn garbled(cause: serde_json::Error) -> tonic::Status {
    tonic::Status::internal(cause.to_string())
}

/// The build goes apart from the call, so that any build can read it.
type Message = (String, serde_json::Value);

pub(crate) async fn call(channel: &Channel, call: Call) -> Result<Answers, tonic::Status> {
    let body = serde_json::to_vec(&(&*BUILD, call)).map_err(garbled)?;
    let mut client = tonic::client::Grpc::new(channel.clone());
    client.ready().await.map_err(|cause| tonic::Status::from_error(cause.into()))?;
    let answers = client.server_streaming(
        Request::new(body),
        PathAndQuery::from_static(PATH),
        ProstCodec::<_, Vec<u8>>::default(),
    );
    Ok(answers.await?.into_inner().and_then(async |body| serde_json::from_slice(&body).map_err(garbled)).boxed())
}

/// Answers calls by `answer`, which is also told the caller's host.
pub(crate) fn routes(
    answer: impl Fn(Call, String) -> BoxStream<'static, News> + Clone + Send + Sync + 'static,
) -> axum::Router {
    let service = tower::service_fn(move |request: Request<Vec<u8>>| {
        let host = request.remote_addr().map(|address| crate::cluster::host_of(address.ip())).unwrap_or_default();
        let answers = serde_json::from_slice(request.get_ref()).and_then(|(theirs, call): Message| {
            let ours = &*BUILD;
            if theirs != *ours {
                let cause = format!("this is build {theirs}, but the cluster is build {ours}; run the same everywhere");
                return Ok(futures::stream::iter([News::Refused(crate::failure(cause))]).boxed());
            }
            serde_json::from_value(call).map(|call| answer(call, host))
        });
        let encode = |answers: BoxStream<'static, News>| {
            Response::new(answers.map(|news| serde_json::to_vec(&news).map_err(garbled)))
        };
        std::future::ready(answers.map(encode).map_err(garbled))
    });
    let serve = async move |request: axum::extract::Request| {
        tonic::server::Grpc::new(ProstCodec::<Vec<u8>, Vec<u8>>::default()).server_streaming(service, request).await
    };
    axum::Router::new().route(PATH, axum::routing::post(serve))
}
