//! `kafka://host:port,host:port/topic?setting=value`, where the settings are librdkafka's.

use std::path::Path;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::client::{Client, ClientContext};
use rdkafka::error::KafkaError;
use tindra_model::{Error, Result};

/// How long brokers may take to answer a question.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// The topic and the settings. The URL's come after the `defaults`, and may not change those that are `fixed`.
pub fn locate(path: &Path, defaults: &[(&str, &str)], fixed: &[(&str, &str)]) -> Result<(String, ClientConfig)> {
    let url = path.to_string_lossy();
    let rest = &url["kafka://".len()..];
    let (place, settings) = rest.split_once('?').unwrap_or((rest, ""));
    let (brokers, topic) = place.split_once('/').unwrap_or_default();
    if brokers.is_empty() || topic.is_empty() || place.contains('@') {
        return Err(Error::file(
            path,
            "write kafka://host:port/topic, with any settings such as sasl.username after a ?",
        ));
    }
    let mut config = ClientConfig::new();
    config.extend(
        [("bootstrap.servers", brokers)]
            .iter()
            .chain(defaults)
            .chain(fixed)
            .map(|&(name, value)| (name.into(), value.into())),
    );
    // A plus sign in a password is one.
    for (name, value) in url::form_urlencoded::parse(settings.replace('+', "%2B").as_bytes()) {
        if fixed.iter().any(|(taken, _)| *taken == name) {
            return Err(Error::file(
                path,
                format!("the setting {name} cannot be changed, since no record may be lost"),
            ));
        }
        config.set(name, value);
    }
    Ok((topic.into(), config))
}

pub fn explain(path: &Path, error: KafkaError) -> Error {
    match error {
        // The error's own text has the value, which may be a password.
        KafkaError::ClientConfig(_, _, name, _) => {
            Error::file(path, format!("the setting {name} is unknown, or its value is wrong"))
        }
        KafkaError::MetadataFetch(code) => {
            Error::file(path, format!("no broker answers ({code}); check the address and the credentials"))
        }
        other => Error::file(path, other),
    }
}

/// The partitions of a topic, which must exist.
pub fn partitions<C: ClientContext>(client: &Client<C>, path: &Path, topic: &str) -> Result<Vec<i32>> {
    let metadata = client.fetch_metadata(Some(topic), PATIENCE).map_err(|error| explain(path, error))?;
    let found =
        Vec::from_iter(metadata.topics().iter().flat_map(|topic| topic.partitions()).map(|partition| partition.id()));
    if found.is_empty() {
        Err(Error::file(path, "there is no such topic, or no right to it; create it first"))
    } else {
        Ok(found)
    }
}
