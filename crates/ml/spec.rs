//! Spec files: `{"stages": [{"type": ..., "params": {...}}, ...]}`, in JSON or TOML.

use std::path::Path;

use serde_json::{Value, json};
use tindra_model::param::{Param, ParamMap, Params};
use tindra_model::{Error, Result, names};

use crate::{Pipeline, Stage, registry};

/// The most stages in one pipeline. Fitting recurses over them.
const MAX_STAGES: usize = 500;

impl Pipeline {
    /// Reads a spec file and checks its parameters.
    pub fn from_spec_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = String::from_utf8(tindra_model::storage::read(path, u64::MAX)?)
            .map_err(|cause| Error::file(path, cause))?;
        Self::from_spec(&text).map_err(|error| error.context(path.display()))
    }

    /// Reads a spec, which is JSON if it starts with `{` and TOML otherwise, and checks its parameters.
    pub fn from_spec(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let parsed = match text.trim_start().starts_with('{') {
            true => serde_json::from_str(text).map_err(|cause| format!("this is not valid JSON: {cause}")),
            false => toml::from_str(text)
                .map(|table| from_toml(toml::Value::Table(table)))
                .map_err(|cause| cause.to_string()),
        };
        let spec: Value = parsed.map_err(Error::parameter)?;
        check_keys(&spec, &["stages"])?;
        let pipeline = stages(&spec["stages"])?.into_iter().fold(Self::new(), Self::stage);
        pipeline.check()?;
        Ok(pipeline)
    }
}

/// Serde would turn TOML's `inf` and `nan` into null.
fn from_toml(value: toml::Value) -> Value {
    match value {
        toml::Value::Float(number) => number.to_json(),
        toml::Value::Datetime(moment) => moment.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(from_toml).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(key, value)| (key, from_toml(value))).collect(),
        plain => json!(plain),
    }
}

fn check_keys(object: &Value, known: &[&str]) -> Result<()> {
    match object.as_object().into_iter().flatten().find(|(key, _)| !known.contains(&key.as_str())) {
        Some((key, _)) => Err(Error::parameter(format!("{key:?} does not belong here, only {}", names::list(known)))),
        None => Ok(()),
    }
}

/// A stage or an evaluator as a spec gives it.
pub(crate) fn describe(stage: &dyn Params) -> Value {
    json!({ "type": stage.type_name(), "params": stage.params() })
}

/// Builds what `{"type": ..., "params": {...}}` describes.
pub(crate) fn build<T>(spec: &Value, make: fn(&str, &ParamMap) -> Result<T>) -> Result<T> {
    check_keys(spec, &["type", "params"])?;
    match (spec["type"].as_str(), &spec["params"]) {
        (Some(type_name), Value::Object(params)) => make(type_name, params),
        (Some(type_name), Value::Null) => make(type_name, &ParamMap::new()),
        _ => Err(Error::parameter(r#"expected a "type" that is text, and "params" that are names with values"#)),
    }
}

pub(crate) fn stages(specs: &Value) -> Result<Vec<Stage>> {
    let specs = specs.as_array().ok_or_else(|| Error::parameter(r#""stages" must be a list of stages"#))?;
    if specs.len() > MAX_STAGES {
        return Err(Error::parameter(format!(
            "a spec may list at most {MAX_STAGES} stages; give one stage several columns"
        )));
    }
    let stage =
        |(index, spec)| build(spec, registry::stage).map_err(|error| error.context(format!("stage {}", index + 1)));
    specs.iter().enumerate().map(stage).collect()
}
