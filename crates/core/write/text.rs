//! Plain text, a line for each row.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use tindra_model::feature::label_texts;
use tindra_model::schema::is_text;
use tindra_model::{Error, Result};

pub(super) fn check(schema: &Schema) -> Result<()> {
    match &schema.fields()[..] {
        [only] if is_text(only.data_type()) => Ok(()),
        _ => Err(Error::schema("a text file takes one column of text; select one, or write CSV")),
    }
}

pub(super) fn encode(batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
    for line in &label_texts(batch.column(0))? {
        let line = line.filter(|line| !line.contains('\n') && !line.ends_with('\r'));
        out.extend(
            line.ok_or_else(|| Error::data("a null or a line break would not read back from a text file; write CSV"))?
                .as_bytes(),
        );
        out.push(b'\n');
    }
    Ok(())
}
