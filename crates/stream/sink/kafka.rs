//! A Kafka topic. A batch ends when the brokers have confirmed all its messages.

use std::path::{Path, PathBuf};
use std::time::Duration;

use arrow::array::{Array, AsArray, BinaryArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Schema};
use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use tindra_core::DataFrame;
use tindra_core::connect::{Produced, json_lines};
use tindra_model::Result;
use tindra_model::schema::is_text;

use super::{Sink, Turn};
use crate::kafka::{explain, locate, partitions};

const MOMENT: Duration = Duration::from_millis(1);

/// The first failure to deliver.
#[derive(Default)]
struct Deliveries(Mutex<Option<KafkaError>>);

impl ClientContext for Deliveries {}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    fn delivery(&self, outcome: &DeliveryResult, (): ()) {
        if let Err((error, _)) = outcome {
            self.0.lock().get_or_insert_with(|| error.clone());
        }
    }
}

pub struct Topic {
    path: PathBuf,
    name: String,
    producer: BaseProducer<Deliveries>,
}

impl Topic {
    pub fn connect(path: &Path) -> Result<Self> {
        let defaults = [("enable.idempotence", "true"), ("linger.ms", "1"), ("message.timeout.ms", "60000")];
        let (name, config) = locate(path, &defaults, &[("acks", "all"), ("request.required.acks", "all")])?;
        let producer: BaseProducer<_> =
            config.create_with_context(Deliveries::default()).map_err(|error| explain(path, error))?;
        partitions(producer.client(), path, &name)?;
        Ok(Self { path: path.into(), name, producer })
    }
}

/// Whether the columns are a message's own: a `value` of text or bytes, and perhaps a `key`.
fn is_raw(schema: &Schema) -> bool {
    let is_bytes = |data_type: &DataType| is_text(data_type) || data_type.is_binary();
    schema.field_with_name("value").is_ok_and(|value| is_bytes(value.data_type()))
        && schema.fields().iter().all(|field| ["key", "value"].contains(&field.name().as_str()))
}

/// The rows as keys and values. Unless they are raw, a value is the whole row in JSON.
fn messages(batch: RecordBatch) -> Result<RecordBatch> {
    let bytes = |name: &str| -> Result<_> {
        let Some(column) = batch.column_by_name(name) else { return Ok(BinaryArray::new_null(batch.num_rows())) };
        let column = if column.data_type().is_binary() { column.clone() } else { cast(column, &DataType::Utf8)? };
        Ok(cast(&column, &DataType::Binary)?.as_binary().clone())
    };
    let values = if is_raw(batch.schema_ref()) {
        bytes("value")?
    } else {
        let mut lines = vec![];
        json_lines(&batch, &mut lines)?;
        BinaryArray::from_iter_values(Vec::from_iter(lines.split(|&byte| byte == b'\n').take(batch.num_rows())))
    };
    Ok(RecordBatch::try_from_iter(
        [("key", bytes("key")?), ("value", values)].map(|(name, column)| (name, std::sync::Arc::new(column) as _)),
    )?)
}

impl Sink for Topic {
    fn write(&mut self, _: Turn, rows: &DataFrame) -> Result<()> {
        for batch in Produced::from_frame(rows, messages)? {
            let batch = batch?;
            for (key, payload) in batch.column(0).as_binary::<i32>().iter().zip(batch.column(1).as_binary::<i32>()) {
                let mut record = BaseRecord { key, payload, ..BaseRecord::to(&self.name) };
                while let Err((error, unsent)) = self.producer.send(record) {
                    if error.rdkafka_error_code() != Some(RDKafkaErrorCode::QueueFull) {
                        return Err(explain(&self.path, error));
                    }
                    self.producer.poll(MOMENT);
                    record = unsent;
                }
            }
        }
        // Every message is confirmed or fails within its timeout.
        while self.producer.in_flight_count() > 0 {
            self.producer.poll(MOMENT);
        }
        self.producer.context().0.lock().take().map_or(Ok(()), |error| Err(explain(&self.path, error)))
    }
}
