//! Batches from a driver that gives one value at a time.

use arrow::array::{ArrayBuilder, ArrayRef, BinaryBuilder, Float64Builder, Int64Builder, StringBuilder};
use arrow::datatypes::{DataType, FieldRef, SchemaRef};
use tindra_core::connect::{BATCH_ROWS, Sender, conform};
use tindra_model::{Error, Result};

use super::WAY_OUT;
use super::cells::{Cell, carrier};
use crate::driver::BATCH_BYTES;

enum Builder {
    Integers(Int64Builder),
    Floats(Float64Builder),
    Texts(StringBuilder),
    Bytes(BinaryBuilder),
}

pub struct Gatherer<'a> {
    schema: &'a SchemaRef,
    columns: Vec<Builder>,
    rows: usize,
    bytes: usize,
    send: Sender<'a>,
}

impl Builder {
    /// Returns whether the value is of the column's kind. Empty text is null wherever it is not text.
    fn push(&mut self, cell: &Cell, to: &DataType) -> bool {
        let is_flag = *to == DataType::Boolean;
        match (self, cell) {
            (Self::Integers(all), Cell::Null | Cell::Text("")) => all.append_null(),
            (Self::Floats(all), Cell::Null | Cell::Text("")) => all.append_null(),
            (Self::Texts(all), Cell::Text("")) if *to != DataType::Utf8 => all.append_null(),
            (Self::Texts(all), Cell::Null) => all.append_null(),
            (Self::Bytes(all), Cell::Null) => all.append_null(),
            (Self::Integers(all), &Cell::Integer(value)) if !is_flag || matches!(value, 0 | 1) => {
                all.append_value(value)
            }
            (Self::Floats(all), &Cell::Integer(value)) => all.append_value(value as f64),
            (Self::Floats(all), &Cell::Float(value)) => all.append_value(value),
            (Self::Texts(all), Cell::Text(value)) => all.append_value(value),
            (Self::Texts(all), Cell::Integer(value)) if !to.is_temporal() => all.append_value(value.to_string()),
            (Self::Texts(all), Cell::Float(value)) if !to.is_temporal() => all.append_value(value.to_string()),
            (Self::Bytes(all), Cell::Bytes(value)) => all.append_value(value),
            (Self::Bytes(all), Cell::Text(value)) => all.append_value(value),
            _ => return false,
        }
        true
    }

    fn finish(&mut self) -> ArrayRef {
        match self {
            Self::Integers(all) => ArrayBuilder::finish(all),
            Self::Floats(all) => ArrayBuilder::finish(all),
            Self::Texts(all) => ArrayBuilder::finish(all),
            Self::Bytes(all) => ArrayBuilder::finish(all),
        }
    }
}

impl<'a> Gatherer<'a> {
    pub fn new(schema: &'a SchemaRef, send: Sender<'a>) -> Self {
        let builder = |field: &FieldRef| match carrier(field.data_type()) {
            DataType::Int64 => Builder::Integers(Int64Builder::new()),
            DataType::Float64 => Builder::Floats(Float64Builder::new()),
            DataType::Binary => Builder::Bytes(BinaryBuilder::new()),
            _ => Builder::Texts(StringBuilder::new()),
        };
        Self { schema, columns: schema.fields().iter().map(builder).collect(), rows: 0, bytes: 0, send }
    }

    /// Adds a row, given its value in each column.
    pub fn push<'row>(&mut self, value: impl Fn(usize) -> Cell<'row>) -> Result<()> {
        for (index, (builder, field)) in self.columns.iter_mut().zip(self.schema.fields()).enumerate() {
            let cell = value(index);
            if !builder.push(&cell, field.data_type()) {
                let value = match cell {
                    Cell::Integer(value) => value.to_string(),
                    Cell::Float(value) => value.to_string(),
                    Cell::Text(value) => format!("{value:?}"),
                    _ => "bytes".into(),
                };
                let (name, wanted) = (field.name(), field.data_type());
                return Err(Error::data(format!("column {name:?} has {value}, which is not {wanted}; {WAY_OUT}")));
            }
            self.bytes += match cell {
                Cell::Text(value) => value.len(),
                Cell::Bytes(value) => value.len(),
                _ => 8,
            };
        }
        self.rows += 1;
        if self.rows == BATCH_ROWS || self.bytes > BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        let columns: Vec<ArrayRef> = self.columns.iter_mut().map(Builder::finish).collect();
        let batch = conform(self.schema, &columns, std::mem::take(&mut self.rows));
        self.bytes = 0;
        (self.send)(batch.map_err(|error| Error::data(format!("{error}; {WAY_OUT}")))?)
    }
}
