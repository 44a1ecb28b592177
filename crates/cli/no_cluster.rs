//! What a build without the feature `cluster` says when it is asked for one.

use clap::Subcommand;
use tindra::{Error, Result, Session, SessionBuilder};

use crate::Resources;

#[derive(Subcommand)]
pub enum Action {
    #[command(external_subcommand)]
    Any(#[allow(dead_code)] Vec<String>),
}

impl Action {
    pub fn run(self, builder: SessionBuilder, resources: &Resources) -> Result<()> {
        connect(builder, resources).map(drop)
    }
}

pub fn connect(_: SessionBuilder, _: &Resources) -> Result<Session> {
    Err(Error::parameter("this build cannot use a cluster; install it with --features cluster"))
}
