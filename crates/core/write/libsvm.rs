//! LIBSVM, with indices from 1.

use std::io::Write;

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, Schema};
use tindra_model::schema::{is_number, is_vector};
use tindra_model::vector::{Vectors, finite_numbers};
use tindra_model::{Error, Result};

/// The columns to write.
pub(super) struct Libsvm {
    label: usize,
    features: usize,
    query: Option<usize>,
}

impl Libsvm {
    pub fn new(schema: &Schema) -> Result<Self> {
        let find = |fits: fn(&FieldRef) -> bool| schema.fields().iter().position(fits);
        let label = find(|field| is_number(field.data_type()) && field.name() != "qid");
        let query = find(|field| field.data_type().is_integer() && field.name() == "qid");
        match (label, find(|field| is_vector(field.data_type()))) {
            (Some(label), Some(features)) if schema.fields().len() == 2 + usize::from(query.is_some()) => {
                Ok(Self { label, features, query })
            }
            _ => Err(Error::schema("a LIBSVM file takes one column of numbers and one of vectors; select those")),
        }
    }

    pub fn encode(&self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let name = |column: usize| batch.schema_ref().field(column).name();
        let labels = finite_numbers(batch.column(self.label), "label", name(self.label))?;
        let vectors = Vectors::read(batch.column(self.features), name(self.features), false)?.into_sparse()?;
        let queries = self.query.map(|column| tindra_model::feature::label_texts(batch.column(column))).transpose()?;
        let mut queries = queries.iter().flatten();
        for (row, label) in labels.iter().enumerate() {
            write!(out, "{label:?}")?;
            queries.next().flatten().into_iter().try_for_each(|query| write!(out, " qid:{query}"))?;
            vectors.entries(row).try_for_each(|(index, value)| write!(out, " {}:{value:?}", index + 1))?;
            // Readers take the length of the vectors from the highest index.
            if row == 0 && vectors.entries(row).all(|(index, _)| index + 1 < vectors.width()) {
                write!(out, " {}:0", vectors.width())?;
            }
            out.push(b'\n');
        }
        Ok(())
    }
}
