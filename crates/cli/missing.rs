//! What a build without a feature says when it is asked for that feature's command.

use clap::Args;
use tindra::{Error, Result};

#[derive(Args)]
pub struct Missing {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, hide = true)]
    _words: Vec<String>,
}

pub fn feature<T>(name: &str) -> Result<T> {
    Err(Error::parameter(format!("this build lacks that; install it with --features {name}")))
}
