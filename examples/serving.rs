//! Scores single records with a saved model, as a web service would. It uses only the crate `tindra-model`, which
//! has no query engine and no async runtime.
//!
//! `cargo run --example serving`

use arrow::datatypes::{DataType, Field, Schema};
use tindra_model::{Result, Scorer};

fn main() -> Result<()> {
    let measures = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"];
    let mut columns = vec![Field::new("island", DataType::Utf8, true)];
    columns.extend(measures.map(|name| Field::new(name, DataType::Float64, true)));
    let outputs = ["predicted_species", "probability"];
    let scorer = Scorer::load("models/penguin-species.tindra", &Schema::new(columns), outputs)?;

    let record = ["Biscoe".into(), 47.5.into(), 14.9.into(), 216.0.into(), 5050.0.into()];
    println!("{:?}", scorer.score_record(&record)?);
    Ok(())
}
