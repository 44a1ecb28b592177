//! The table that an example works on.

use tindra::prelude::*;

/// The complete rows of the file named by the first argument, or else of the penguins.
pub fn table(session: &Session) -> Result<DataFrame> {
    let path = std::env::args().nth(1).unwrap_or_else(|| "data/penguins.csv".into());
    Ok(session.read().load(path)?.drop_nulls()?.cache())
}

/// The names of the columns of numbers, apart from `except`.
pub fn numeric_columns(frame: &DataFrame, except: &str) -> Vec<String> {
    let schema = frame.schema();
    let numeric = schema.fields().iter().filter(|field| field.data_type().is_numeric() && field.name() != except);
    numeric.map(|field| field.name().clone()).collect()
}
