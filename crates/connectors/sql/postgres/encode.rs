//! The text form of `COPY`, which the server reads into a column of any type.

use std::fmt::Write;

use arrow::array::{Array, AsArray, RecordBatch};

use crate::sql::cells::{Cell, cell};

/// Appends a value as the server's input functions read it, or returns false for null.
fn value(column: &dyn Array, row: usize, out: &mut String) -> bool {
    if let Some(items) = column.as_list_opt::<i32>().map(|lists| lists.is_valid(row).then(|| lists.value(row))) {
        let Some(items) = items else { return false };
        let item = |item| {
            let mut text = String::new();
            if value(&items, item, &mut text) {
                format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
            } else {
                "NULL".into()
            }
        };
        out.extend(["{", &Vec::from_iter((0..items.len()).map(item)).join(","), "}"]);
        return true;
    }
    // Writing to a string cannot fail.
    let _ = match cell(column, row) {
        Cell::Null => return false,
        Cell::Integer(value) => write!(out, "{value}"),
        Cell::Float(value) => write!(out, "{value:?}"),
        Cell::Text(value) => out.write_str(value),
        Cell::Bytes(value) => {
            out.write_str(r"\x").and_then(|()| value.iter().try_for_each(|byte| write!(out, "{byte:02x}")))
        }
    };
    true
}

/// A line for each row, with tabs between the values.
pub fn lines(batch: &RecordBatch) -> Vec<u8> {
    let (mut lines, mut text) = (vec![], String::new());
    for row in 0..batch.num_rows() {
        for (index, column) in batch.columns().iter().enumerate() {
            text.clear();
            if !value(column, row, &mut text) {
                lines.extend(br"\N");
            }
            for byte in text.bytes() {
                match byte {
                    b'\\' => lines.extend(br"\\"),
                    b'\t' => lines.extend(br"\t"),
                    b'\n' => lines.extend(br"\n"),
                    b'\r' => lines.extend(br"\r"),
                    _ => lines.push(byte),
                }
            }
            lines.push(if index + 1 == batch.num_columns() { b'\n' } else { b'\t' });
        }
    }
    lines
}
