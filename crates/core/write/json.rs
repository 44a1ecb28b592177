//! JSON Lines.

use std::sync::Arc;

use arrow::array::{Array, AsArray, Float64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef};
use arrow::error::ArrowError;
use arrow::json::WriterBuilder;
use arrow::json::writer::{Encoder, EncoderFactory, EncoderOptions, LineDelimited, NullableEncoder};
use tindra_model::Result;
use tindra_model::param::Param;

/// Appends a line for each row.
pub fn encode(batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
    let builder = WriterBuilder::new().with_explicit_nulls(true).with_encoder_factory(Arc::new(KeepNonFinite));
    let mut writer = builder.build::<_, LineDelimited>(out);
    writer.write(batch)?;
    Ok(writer.finish()?)
}

/// Arrow would write NaN and the infinities as null.
#[derive(Debug)]
struct KeepNonFinite;

struct Doubles(Float64Array);

impl EncoderFactory for KeepNonFinite {
    fn make_default_encoder<'a>(
        &self,
        _: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        if !array.data_type().is_floating() {
            return Ok(None);
        }
        let doubles: Float64Array = cast(array, &DataType::Float64)?.as_primitive().clone();
        Ok(Some(NullableEncoder::new(Box::new(Doubles(doubles)), array.nulls().cloned())))
    }
}

impl Encoder for Doubles {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        // Writing to a vector cannot fail.
        let _ = serde_json::to_writer(out, &self.0.value(row).to_json());
    }
}
