//! A Kafka topic. The offsets are the checkpoint's; none are committed to the brokers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{ArrayRef, BinaryArray, Int32Array, Int64Array, StringArray, TimestampMillisecondArray};
use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientContext, Message, Offset, TopicPartitionList};
use serde_json::{Value, json};
use tindra_core::connect::{Records, conform};
use tindra_model::{Error, Result, storage};

use super::parse::Parsed;
use super::{BATCH_BYTES, BATCH_MESSAGES, Feed, Input, Polled, restored};
use crate::kafka::{PATIENCE, explain, locate, partitions};
use crate::read::Unbounded;

/// How often a topic is checked for new partitions.
const REFRESH: Duration = Duration::from_secs(30);
/// How long messages that are known to exist are waited for.
const GIVE_UP: Duration = Duration::from_secs(60);

/// For each partition, the offset of a message or of the next one to come.
type Offsets = BTreeMap<i32, i64>;

/// The columns of messages that are not parsed, as in Spark.
pub fn schema() -> Schema {
    let time = DataType::Timestamp(TimeUnit::Millisecond, Some("UTC".into()));
    let names = ["key", "value", "topic", "partition", "offset", "timestamp"];
    let types = [DataType::Binary, DataType::Binary, DataType::Utf8, DataType::Int32, DataType::Int64, time];
    Schema::new(Vec::from_iter(names.into_iter().zip(types).map(|(name, data_type)| Field::new(name, data_type, true))))
}

/// All of a message but its value.
struct Envelope {
    key: Option<Vec<u8>>,
    has_value: bool,
    partition: i32,
    offset: i64,
    time: Option<i64>,
}

/// Logs errors as librdkafka does, but not the end of a partition, which is none.
struct Quiet;

impl ClientContext for Quiet {
    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::PartitionEOF) {
            DefaultClientContext.error(error, reason);
        }
    }
}

impl ConsumerContext for Quiet {}

pub struct Topic {
    stream: Arc<Unbounded>,
    name: String,
    consumer: BaseConsumer<Quiet>,
    next: Offsets,
    ends: Option<Offsets>,
    /// When the consumer was sent to `next`, unless it has moved on from there.
    assigned: Option<Instant>,
    heard: Instant,
}

impl Topic {
    pub fn connect(stream: Arc<Unbounded>) -> Result<Self> {
        let defaults = [("group.id", "tindra"), ("fetch.wait.max.ms", "100"), ("fetch.queue.backoff.ms", "10")];
        let fixed = [("enable.auto.commit", "false"), ("enable.partition.eof", "true"), ("auto.offset.reset", "error")];
        let (name, config) = locate(&stream.path, &defaults, &fixed)?;
        let consumer = config.create_with_context(Quiet).map_err(|error| explain(&stream.path, error))?;
        Ok(Self { stream, name, consumer, next: Offsets::new(), ends: None, assigned: None, heard: Instant::now() })
    }

    /// The first offset of each partition, or the one after its last.
    fn edges(&self, of_end: bool) -> Result<Offsets> {
        let edge = |partition| {
            let marks = self.consumer.fetch_watermarks(&self.name, partition, PATIENCE);
            marks
                .map(|(low, high)| (partition, if of_end { high } else { low }))
                .map_err(|error| explain(&self.stream.path, error))
        };
        partitions(self.consumer.client(), &self.stream.path, &self.name)?.into_iter().map(edge).collect()
    }

    /// Sends the consumer to `next`, if it is elsewhere or the topic has gained partitions.
    fn assign(&mut self) -> Result<()> {
        if self.assigned.is_some_and(|when| when.elapsed() < REFRESH) {
            return Ok(());
        }
        let known = self.next.len();
        // A running query outlasts brokers that are away.
        let firsts = self.edges(false).or_else(|error| self.assigned.map(|_| Offsets::new()).ok_or(error))?;
        firsts.into_iter().for_each(|(partition, first)| _ = self.next.entry(partition).or_insert(first));
        if self.assigned.replace(Instant::now()).is_none() || self.next.len() > known {
            let places =
                self.next.iter().map(|(&partition, &offset)| ((self.name.clone(), partition), Offset::Offset(offset)));
            let assigned =
                TopicPartitionList::from_topic_map(&places.collect()).and_then(|places| self.consumer.assign(&places));
            assigned.map_err(|error| explain(&self.stream.path, error))?;
        }
        Ok(())
    }

    fn is_before(&self, ends: &Offsets) -> bool {
        ends.iter().any(|(partition, end)| self.next.get(partition).is_none_or(|next| next < end))
    }

    /// Takes one event, and returns whether there was any. A message at or past `ends` is left for later.
    fn take(
        &mut self,
        wait: Duration,
        ends: Option<&Offsets>,
        values: &mut Records,
        envelopes: &mut Vec<Envelope>,
    ) -> Result<bool> {
        let end = |partition| ends.map(|ends| ends.get(&partition).copied().unwrap_or(0));
        let (partition, next) = match self.consumer.poll(wait) {
            None if ends.is_some() && self.heard.elapsed() > GIVE_UP => {
                return Err(Error::file(
                    &self.stream.path,
                    "the brokers have stopped answering; start the query again",
                ));
            }
            None => return Ok(false),
            Some(Ok(message)) if end(message.partition()).is_none_or(|end| message.offset() < end) => {
                let (partition, offset, time) =
                    (message.partition(), message.offset(), message.timestamp().to_millis());
                values.push(message.payload().unwrap_or_default());
                envelopes.push(Envelope {
                    key: message.key().map(Vec::from),
                    has_value: message.payload().is_some(),
                    partition,
                    offset,
                    time,
                });
                (partition, Some(offset + 1))
            }
            // Compaction and transactions leave gaps, so there may be no message just before the end.
            Some(Ok(message)) => (message.partition(), end(message.partition())),
            Some(Err(KafkaError::PartitionEOF(partition))) => (partition, end(partition)),
            Some(Err(error)) => {
                use RDKafkaErrorCode::{
                    AllBrokersDown, AutoOffsetReset, BrokerTransportFailure, OperationTimedOut, Resolve,
                };
                return match error.rdkafka_error_code() {
                    Some(AllBrokersDown | BrokerTransportFailure | OperationTimedOut | Resolve)
                        if self.heard.elapsed() < GIVE_UP || ends.is_none() =>
                    {
                        tindra_core::warning!("{}; trying again", explain(&self.stream.path, error));
                        Ok(false)
                    }
                    Some(AutoOffsetReset) => Err(Error::file(
                        &self.stream.path,
                        "messages that were not read yet are gone from the topic; to go on without them, use a new checkpoint",
                    )),
                    _ => Err(explain(&self.stream.path, error)),
                };
            }
        };
        self.heard = Instant::now();
        next.into_iter().for_each(|next| _ = self.next.entry(partition).and_modify(|known| *known = next.max(*known)));
        Ok(true)
    }

    fn input(&self, mut values: Records, envelopes: &[Envelope], salvages: bool) -> Result<Input> {
        // Partitions interleave by chance, and a batch must be the same when it is read again.
        let mut order: Vec<usize> = (0..envelopes.len()).collect();
        order.sort_by_key(|&index| envelopes[index].partition);
        values.places = order.iter().map(|&index| values.places[index].clone()).collect();
        let (all, mut parsed) =
            (Vec::from_iter(order.iter().map(|&index| &envelopes[index])), Parsed::new(&self.stream, salvages));
        if self.stream.settings.reader.settings()?.1.is_some() {
            let shown = storage::shown(&self.stream.path);
            let mut position =
                |nth: usize| format!("{shown}, partition {}, offset {}", all[nth].partition, all[nth].offset);
            parsed.add(&values, 0..all.len(), None, &mut position)?;
        } else {
            let value = |(envelope, place): (&&Envelope, _)| envelope.has_value.then(|| &values.text[place]);
            let columns: [ArrayRef; 6] = [
                Arc::new(BinaryArray::from_iter(all.iter().map(|envelope| envelope.key.as_ref()))),
                Arc::new(BinaryArray::from_iter(all.iter().zip(values.places.iter().cloned()).map(value))),
                Arc::new(StringArray::new_repeated(&self.name, all.len())),
                Arc::new(Int32Array::from_iter_values(all.iter().map(|envelope| envelope.partition))),
                Arc::new(Int64Array::from_iter_values(all.iter().map(|envelope| envelope.offset))),
                Arc::new(
                    TimestampMillisecondArray::from_iter(all.iter().map(|envelope| envelope.time)).with_timezone("UTC"),
                ),
            ];
            parsed.batches.push(conform(&self.stream.schema, &columns, all.len())?);
        }
        let (rows, rejects) = parsed.finish()?;
        Ok(Input { range: self.position(), rows, count: all.len(), rejects, is_cut: false })
    }
}

impl Feed for Topic {
    fn identity(&self) -> String {
        format!("the Kafka topic {}", self.name)
    }

    fn start(&mut self, position: Option<Value>) -> Result<()> {
        self.next = position.map_or_else(|| self.edges(self.stream.settings.skips_existing), restored)?;
        let ends = self.edges(true)?;
        if self.next.iter().any(|(partition, next)| ends.get(partition).is_none_or(|end| end < next)) {
            return Err(Error::file(
                &self.stream.path,
                "the checkpoint is ahead of the topic; if that was made anew, use a new checkpoint",
            ));
        }
        self.assign()
    }

    fn position(&self) -> Value {
        json!(self.next)
    }

    fn end_here(&mut self) -> Result<()> {
        self.edges(true).map(|ends| self.ends = Some(ends))
    }

    fn poll(&mut self, mut wait: Duration, salvages: bool) -> Result<Polled> {
        let (ends, most) = (self.ends.clone(), self.stream.settings.max_per_batch);
        if ends.as_ref().is_some_and(|ends| !self.is_before(ends)) {
            return Ok(Polled::Ended);
        }
        self.assign()?;
        let (mut values, mut envelopes) = (Records::default(), vec![]);
        let is_full = |values: &Records| {
            values.places.len() >= most.unwrap_or(BATCH_MESSAGES) || values.text.len() >= BATCH_BYTES
        };
        while !is_full(&values) && self.take(std::mem::take(&mut wait), ends.as_ref(), &mut values, &mut envelopes)? {}
        if envelopes.is_empty() {
            return Ok(Polled::Idle);
        }
        let is_cut = most.is_none() && is_full(&values);
        let input = self.input(values, &envelopes, salvages)?;
        Ok(Polled::Batch(Input { is_cut, ..input }))
    }

    fn replay(&mut self, range: Value, salvages: bool) -> Result<Input> {
        let (ends, mut values, mut envelopes) = (restored::<Offsets>(range)?, Records::default(), vec![]);
        while self.is_before(&ends) {
            self.take(Duration::from_millis(100), Some(&ends), &mut values, &mut envelopes)?;
        }
        self.assigned = None;
        self.input(values, &envelopes, salvages)
    }
}
