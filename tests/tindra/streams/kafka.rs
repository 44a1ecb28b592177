//! Kafka over its own protocol, against librdkafka's mock brokers.

use tindra::stream::rdkafka::mocking::MockCluster;

use super::*;

/// Writes these rows to a topic, by a stream of one file.
pub fn produce(rows: &DataFrame, url: &str) {
    let folder = Folder::new();
    rows.write_parquet(folder.path("in/a.parquet")).unwrap();
    events(&folder).write_stream().trigger(Trigger::AvailableNow).start(url).unwrap().await_termination().unwrap();
}

#[test]
fn a_topic_is_read_from_its_checkpoint_and_written() {
    let (brokers, folder, session) = (MockCluster::new(2).unwrap(), Folder::new(), session());
    brokers.create_topic("events", 3, 1).unwrap();
    let url = format!("kafka://{}/events", brokers.bootstrap_servers());
    let sent = session.range(500).unwrap().select_expr(["id AS key", "id / 4 AS x"]).unwrap();
    produce(&sent, &url);
    let reader = session.read_stream().format(Format::Json).schema(Arc::unwrap_or_clone(sent.schema()));
    let writer = reader.clone().max_per_batch(200).load(&url).unwrap().write_stream().checkpoint(folder.path("c"));
    let (batches, _) = drain(writer.clone()).unwrap();
    let mut found = batches.concat();
    found.sort();
    assert!(found == lines(&sent) && batches.iter().all(|batch| batch.len() <= 200));

    let (late, arrived) =
        collecting(reader.skip_existing(true).load(&url).unwrap().write_stream().dead_letters(folder.path("dead")))
            .unwrap();
    produce(&frame([("key", texts(["k"; 2])), ("value", texts(["[1]", "{\n\"x\": 1.5\n}"]))]), &url);
    eventually("both have come", || late.progress().inputs == 2);
    assert_eq!(arrived.lock().unwrap().concat(), ["null|1.5"]);
    assert_fails(drain(writer), ["events, partition ", ", offset ", "JSON object"]);

    let raw = session.read_stream().load(&url).unwrap().filter("CAST(key AS STRING) = 'k'").unwrap();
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
