//! Kafka over its own protocol: against the broker `tansu`, and against librdkafka's mock, which needs no installing.

use std::process::{Command, Stdio};

use tindra::stream::rdkafka::mocking::MockCluster;

use super::*;
use crate::processes::{Process, free_port, output, tindra};

/// Hands `check` the URLs to read and to write a new topic with three partitions.
pub fn with_mock(check: fn(&str, &str)) {
    let brokers = MockCluster::new(2).unwrap();
    brokers.create_topic("events", 3, 1).unwrap();
    let url = format!("kafka://{}/events", brokers.bootstrap_servers());
    check(&url, &url);
}

/// The same on a real broker.
pub fn with_tansu(check: fn(&str, &str)) {
    let place = format!("127.0.0.1:{}", free_port());
    let (url, mut broker) = (format!("tcp://{place}"), Command::new("tansu"));
    broker.args([
        "broker",
        "--listener-url",
        &url,
        "--advertised-listener-url",
        &url,
        "--storage-engine",
        "memory://t/",
    ]);
    let _broker = Process::start(broker.stdout(Stdio::null()).stderr(Stdio::null()));
    eventually("the broker listens", || std::net::TcpStream::connect(&place).is_ok());
    output(Command::new("tansu").args(["topic", "create", "--broker", &url, "--partitions", "3", "events"])).unwrap();
    let url = format!("kafka://{place}/events");
    // As the end of a partition, tansu gives the offset after the first message of its last batch.
    check(&url, &format!("{url}?batch.num.messages=1"));
}

/// Writes these rows to a topic, by a stream of one file.
pub fn produce(rows: &DataFrame, url: &str) {
    let folder = Folder::new();
    rows.write_parquet(folder.path("in/a.parquet")).unwrap();
    events(&folder).write_stream().trigger(Trigger::AvailableNow).start(url).unwrap().await_termination().unwrap();
}

#[test]
fn a_topic_is_read_from_its_checkpoint_and_written() {
    with_mock(check_topic);
}

#[test]
#[ignore = "needs tansu"]
fn tansu_has_a_topic_read_from_its_checkpoint_and_written() {
    with_tansu(check_topic);
}

fn check_topic(url: &str, sink: &str) {
    let (folder, session) = (Folder::new(), session());
    let sent = session.range(500).unwrap().select_expr(["id AS key", "id / 4 AS x"]).unwrap();
    produce(&sent, sink);
    let reader = session.read_stream().format(Format::Json).schema(Arc::unwrap_or_clone(sent.schema()));
    let writer = reader.clone().max_per_batch(200).load(url).unwrap().write_stream().checkpoint(folder.path("c"));
    let (batches, _) = drain(writer.clone()).unwrap();
    let mut found = batches.concat();
    found.sort();
    assert!(found == lines(&sent) && batches.iter().all(|batch| batch.len() <= 200));

    let command = tindra(&format!("stream --data {url} --trigger available-now --checkpoint"))
        .arg(folder.path("d"))
        .output()
        .unwrap();
    assert!(command.status.success() && !String::from_utf8_lossy(&command.stderr).contains("PartitionEOF"));

    let (late, arrived) =
        collecting(reader.skip_existing(true).load(url).unwrap().write_stream().dead_letters(folder.path("dead")))
            .unwrap();
    produce(&frame([("key", texts(["k"; 2])), ("value", texts(["[1]", "{\n\"x\": 1.5\n}"]))]), sink);
    eventually("both have come", || late.progress().inputs == 2);
    assert_eq!(arrived.lock().unwrap().concat(), ["null|1.5"]);
    assert_fails(drain(writer), ["events, partition ", ", offset ", "JSON object"]);

    let raw = session.read_stream().load(url).unwrap().filter("CAST(key AS STRING) = 'k'").unwrap();
    let raw = raw.select_expr(["topic", "length(CAST(value AS STRING))"]).unwrap();
    assert_eq!(drain(raw.write_stream()).unwrap().0.concat().len(), 2);
    let message = session
        .read_stream()
        .load(format!("{url}?sasl.pasword=s3cret"))
        .unwrap()
        .write_stream()
        .console()
        .unwrap_err()
        .to_string();
    assert!(message.contains("sasl.pasword") && !message.contains("s3cret"), "{message}");
}
