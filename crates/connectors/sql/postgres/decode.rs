//! The binary form of `COPY`, straight into columns. Each message holds one row.

use std::sync::Arc;

use arrow::array::{
    ArrayBuilder, ArrayRef, BinaryBuilder, BooleanBuilder, ListArray, NullBufferBuilder, PrimitiveBuilder, RecordBatch,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::*;
use tindra_core::connect::{BATCH_ROWS, conform};
use tindra_model::{Error, Result};

use crate::driver::{BATCH_BYTES, refusal};
use crate::sql::WAY_OUT;

/// The signature, the flags and the length of an extension that no server sends.
const HEADER_BYTES: usize = 19;
/// From 1970 to 2000, where the server counts from.
const EPOCH_DAYS: i32 = 10_957;

/// A column that is being filled.
trait Values {
    /// Fails if the value has no place in the column's type.
    fn push(&mut self, value: Option<&[u8]>) -> Option<()>;

    fn flush(&mut self) -> ArrayRef;
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

/// A length, which is negative for null, and that many bytes.
fn take_value<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    usize::try_from(i32::from_be_bytes(take(bytes)?)).map_or(Some(None), |length| bytes.split_off(..length).map(Some))
}

/// Digits in base 10,000, after their number, the power of the first, the sign and the scale.
fn decimal(mut bytes: &[u8], scale: i8) -> Option<i128> {
    let mut word = || take(&mut bytes).map(i16::from_be_bytes).map(i32::from);
    let (count, weight, sign, _) = (word()?, word()?, word()?, word()?);
    let mut value = 0i128;
    for place in 0..count {
        let (digit, power) = (i128::from(word()?), 4 * (weight - place) + i32::from(scale));
        let factor = 10i128.checked_pow(power.unsigned_abs())?;
        value = value.checked_add(if power < 0 { digit / factor } else { digit.checked_mul(factor)? })?;
    }
    // Other signs stand for NaN and the infinities.
    [(0, value), (0x4000, -value)].into_iter().find_map(|(mark, value)| (mark == sign).then_some(value))
}

struct Fixed<T: ArrowPrimitiveType, F>(PrimitiveBuilder<T>, DataType, F);

impl<T: ArrowPrimitiveType, F: Fn(&[u8]) -> Option<T::Native>> Values for Fixed<T, F> {
    fn push(&mut self, value: Option<&[u8]>) -> Option<()> {
        match value {
            Some(bytes) => self.0.append_value(self.2(bytes)?),
            None => self.0.append_null(),
        }
        Some(())
    }

    fn flush(&mut self) -> ArrayRef {
        let mut full = std::mem::replace(&mut self.0, PrimitiveBuilder::with_capacity(BATCH_ROWS));
        Arc::new(full.finish().with_data_type(self.1.clone()))
    }
}

impl Values for BooleanBuilder {
    fn push(&mut self, value: Option<&[u8]>) -> Option<()> {
        self.append_option(value.map(|bytes| bytes != [0]));
        Some(())
    }

    fn flush(&mut self) -> ArrayRef {
        ArrayBuilder::finish(self)
    }
}

/// Text too, which is checked a batch at a time when it is cast.
impl Values for BinaryBuilder {
    fn push(&mut self, value: Option<&[u8]>) -> Option<()> {
        self.append_option(value);
        Some(())
    }

    fn flush(&mut self) -> ArrayRef {
        let next = Self::with_capacity(BATCH_ROWS, self.values_slice().len());
        ArrayBuilder::finish(&mut std::mem::replace(self, next))
    }
}

struct Lists {
    items: Box<dyn Values>,
    lengths: Vec<usize>,
    nulls: NullBufferBuilder,
}

impl Values for Lists {
    fn push(&mut self, value: Option<&[u8]>) -> Option<()> {
        let mut bytes = value.unwrap_or(&[0; 12]);
        let mut word = || take(&mut bytes).map(u32::from_be_bytes);
        // The dimensions, flags and the items' type; then each dimension's length and first index.
        let length = match (word()?, word()?, word()?) {
            (0, ..) => 0,
            (1, ..) => (word()?, word()?).0,
            _ => return None,
        };
        self.lengths.push(length as usize);
        self.nulls.append(value.is_some());
        (0..length).try_for_each(|_| self.items.push(take_value(&mut bytes)?))
    }

    fn flush(&mut self) -> ArrayRef {
        let (items, offsets) = (self.items.flush(), OffsetBuffer::from_lengths(self.lengths.drain(..)));
        Arc::new(ListArray::new(
            Field::new_list_field(items.data_type().clone(), true).into(),
            offsets,
            items,
            self.nulls.finish(),
        ))
    }
}

fn values(to: &DataType) -> Box<dyn Values> {
    fn fixed<T: ArrowPrimitiveType>(
        to: &DataType,
        read: impl Fn(&[u8]) -> Option<T::Native> + 'static,
    ) -> Box<dyn Values> {
        Box::new(Fixed(PrimitiveBuilder::<T>::new(), to.clone(), read))
    }
    macro_rules! plain {
        ($arrow:ty, $rust:ty) => {
            fixed::<$arrow>(to, |bytes| Some(<$rust>::from_be_bytes(bytes.try_into().ok()?)))
        };
    }
    match to {
        DataType::Boolean => Box::new(BooleanBuilder::new()),
        DataType::Int16 => plain!(Int16Type, i16),
        DataType::Int32 => plain!(Int32Type, i32),
        DataType::Int64 => plain!(Int64Type, i64),
        DataType::Float32 => plain!(Float32Type, f32),
        DataType::Float64 => plain!(Float64Type, f64),
        &DataType::Decimal128(_, scale) => fixed::<Decimal128Type>(to, move |bytes| decimal(bytes, scale)),
        // The least and the greatest integer stand for the infinities.
        DataType::Date32 => fixed::<Date32Type>(to, |mut bytes| {
            Some(i32::from_be_bytes(take(&mut bytes)?)).filter(|&days| days > i32::MIN)?.checked_add(EPOCH_DAYS)
        }),
        DataType::Timestamp(..) => fixed::<TimestampMicrosecondType>(to, |mut bytes| {
            let micros = Some(i64::from_be_bytes(take(&mut bytes)?)).filter(|&micros| micros > i64::MIN)?;
            micros.checked_add(i64::from(EPOCH_DAYS) * 86_400_000_000)
        }),
        DataType::List(item) => {
            Box::new(Lists { items: values(item.data_type()), lengths: vec![], nulls: NullBufferBuilder::new(0) })
        }
        _ => Box::new(BinaryBuilder::new()),
    }
}

pub struct Decoder<'a> {
    schema: &'a SchemaRef,
    columns: Vec<Box<dyn Values>>,
    /// What is left of the header.
    header: usize,
    rows: usize,
    bytes: usize,
}

impl<'a> Decoder<'a> {
    pub fn new(schema: &'a SchemaRef) -> Self {
        let columns = schema.fields().iter().map(|field| values(field.data_type())).collect();
        Self { schema, columns, header: HEADER_BYTES, rows: 0, bytes: 0 }
    }

    pub fn is_full(&self) -> bool {
        self.rows >= BATCH_ROWS || self.bytes >= BATCH_BYTES
    }

    pub fn push(&mut self, message: &[u8]) -> Result<()> {
        let cut_short = || refusal("the server sent a row that is cut short");
        let mut bytes = message.get(std::mem::take(&mut self.header)..).ok_or_else(cut_short)?;
        // The number of values, or -1 after the last row.
        if take(&mut bytes).is_none_or(|count| i16::from_be_bytes(count) < 0) {
            return Ok(());
        }
        for (column, field) in self.columns.iter_mut().zip(self.schema.fields()) {
            column.push(take_value(&mut bytes).ok_or_else(cut_short)?).ok_or_else(|| {
                let (name, to) = (field.name(), field.data_type());
                Error::data(format!(
                    "column {name:?} has an infinity, NaN or array of arrays, which {to} cannot hold; {WAY_OUT}"
                ))
            })?;
        }
        (self.rows, self.bytes) = (self.rows + 1, self.bytes + message.len());
        Ok(())
    }

    pub fn flush(&mut self) -> Result<RecordBatch> {
        let columns: Vec<ArrayRef> = self.columns.iter_mut().map(|column| column.flush()).collect();
        self.bytes = 0;
        conform(self.schema, &columns, std::mem::take(&mut self.rows))
    }
}
