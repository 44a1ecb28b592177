//! Properties that hold for any input, checked against independent references.

mod datasets;
mod formats;
mod graphs;
mod learners;
mod models;
mod networks;
mod samples;
mod structure;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
