//! CSV that reads back with every value intact. Arrow's writer would confuse null with empty text, and refuses vectors.

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::Schema;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use tindra_model::Result;
use tindra_model::schema::is_text;

fn push_cell(text: &str, out: &mut Vec<u8>) {
    // Any usual delimiter is quoted, so that no reader can take it for this file's.
    let special = |byte: u8| matches!(byte, b',' | b';' | b'\t' | b'|' | b'"' | b'\n' | b'\r');
    if text.is_empty() || text.bytes().any(special) || text.trim_ascii().len() != text.len() {
        out.push(b'"');
        out.extend_from_slice(text.replace('"', "\"\"").as_bytes());
        out.push(b'"');
    } else {
        out.extend_from_slice(text.as_bytes());
    }
}

#[derive(Clone, Copy)]
pub(super) struct Csv {
    pub delimiter: u8,
    pub for_spreadsheet: bool,
}

impl Csv {
    fn push_text(self, text: &str, out: &mut Vec<u8>) {
        match self.for_spreadsheet && text.trim_start().starts_with(['=', '+', '-', '@']) {
            true => push_cell(&format!("'{text}"), out),
            false => push_cell(text, out),
        }
    }

    pub fn header(self, schema: &Schema) -> Vec<u8> {
        let mut out = if self.for_spreadsheet { "\u{feff}".into() } else { vec![] };
        for field in schema.fields() {
            self.push_text(field.name(), &mut out);
            out.push(self.delimiter);
        }
        out.pop();
        out.push(b'\n');
        out
    }

    pub fn encode(self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let options = FormatOptions::new().with_null("null").with_display_error(false);
        let column = |column| {
            Ok((
                ArrayFormatter::try_new(column, &options)?,
                Array::logical_nulls(column),
                column.data_type().is_primitive(),
            ))
        };
        let columns = batch.columns().iter().map(AsRef::as_ref).map(column).collect::<Result<Vec<_>>>()?;
        // A row of nulls would pass for a blank one, so it gets empty quotes, where possible in a column that reads them as null.
        let marked = batch.columns().iter().position(|column| !is_text(column.data_type())).unwrap_or(0);
        let mut text = String::new();
        for row in 0..batch.num_rows() {
            let start = out.len();
            for (formatter, nulls, is_primitive) in &columns {
                if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                    text.clear();
                    formatter.value(row).write(&mut text)?;
                    match *is_primitive && text != "-inf" {
                        true => out.extend_from_slice(text.as_bytes()),
                        false => self.push_text(&text, out),
                    }
                }
                out.push(self.delimiter);
            }
            if out.len() - start == columns.len() {
                out.splice(start + marked..start + marked, *b"\"\"");
            }
            out.pop();
            out.push(b'\n');
        }
        Ok(())
    }
}
