//! `stages`.

use clap::Args;
use tindra::Result;
use tindra::ml::param::{ParamMap, Params};
use tindra::ml::registry;

use crate::terminal;

#[derive(Args)]
pub struct Stages {
    /// A stage or an evaluator, whose parameters are then listed with their defaults
    #[arg(value_name = "TYPE")]
    type_name: Option<String>,
}

fn summary(stage: &dyn Params) -> String {
    let about = stage.about(None);
    let line = format!("{:34} {}", stage.type_name(), about.split_inclusive(". ").next().unwrap_or_default());
    format!("{}\n", line.trim_end())
}

/// As a spec file would have it, with the parameters that have no default in comments.
fn details(stage: &dyn Params) -> String {
    let comment = |about: String| if about.is_empty() { about } else { format!("# {about}\n") };
    let mut text = format!("{}type = {:?}\n", comment(stage.about(None)), stage.type_name());
    for (name, value) in stage.params() {
        let line = if value.is_null() || value.is_object() {
            format!("# params.{name} is not set")
        } else {
            format!("params.{name} = {value}")
        };
        text += &format!("\n{}{line}\n", comment(stage.about(Some(&name))));
    }
    text
}

impl Stages {
    pub fn run(self) -> Result<()> {
        let show = |name: &str, how: fn(&dyn Params) -> String| match registry::evaluator(name, &ParamMap::new()) {
            Ok(evaluator) => Ok(how(&*evaluator)),
            Err(_) => registry::stage(name, &ParamMap::new()).map(|stage| how(stage.params())),
        };
        let all = || {
            registry::stage_types()
                .into_iter()
                .chain(registry::evaluator_types())
                .map(|name| show(name, summary))
                .collect()
        };
        terminal::print(&self.type_name.map_or_else(all, |name| show(&name, details))?)
    }
}
