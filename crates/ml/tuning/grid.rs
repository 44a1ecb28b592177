use serde_json::Value;
use tindra_model::param::{Param, ParamMap, ToValue};
use tindra_model::{Error, Result, names};

/// The most combinations in a grid.
const MAX_CANDIDATES: usize = 100_000;

/// Values to try for each of some parameters. A search tries every combination; the last parameter varies fastest.
#[derive(Clone, Debug, Default)]
pub struct ParamGrid(Vec<(String, Vec<Value>)>);

impl ParamGrid {
    /// A grid with one combination, which changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a parameter of the estimator, or of any stage if it is a [`Pipeline`](crate::Pipeline).
    #[must_use]
    pub fn add<V: ToValue>(mut self, name: &str, values: impl IntoIterator<Item = V>) -> Self {
        self.0.push((name.into(), values.into_iter().map(|value| value.to_value()).collect()));
        self
    }

    /// Every combination.
    pub fn candidates(&self) -> Result<Vec<ParamMap>> {
        let mut candidates = vec![ParamMap::new()];
        for (index, (name, values)) in self.0.iter().enumerate() {
            let problem = match values.len() * candidates.len() {
                0 => "has no values; give it some or leave it out".into(),
                count if count > MAX_CANDIDATES => {
                    format!("takes it past {MAX_CANDIDATES} combinations; try fewer values")
                }
                _ if self.0[..index].iter().any(|(earlier, _)| names::same(earlier, name)) => {
                    "is there twice; keep one".into()
                }
                _ => String::new(),
            };
            if !problem.is_empty() {
                return Err(Error::parameter(format!("in the grid, {name} {problem}")));
            }
            let extended = |candidate: &ParamMap, value: &Value| {
                candidate.clone().into_iter().chain([(name.clone(), value.clone())]).collect()
            };
            candidates =
                candidates.iter().flat_map(|candidate| values.iter().map(|value| extended(candidate, value))).collect();
        }
        Ok(candidates)
    }
}

impl Param for ParamGrid {
    fn to_json(&self) -> Value {
        self.0.iter().map(|(name, values)| (name.clone(), Value::from(values.clone()))).collect()
    }

    fn from_json(value: &Value) -> Result<Self, String> {
        let entries = value.as_object().and_then(|grid| {
            grid.iter().map(|(name, values)| Some((name.clone(), values.as_array()?.clone()))).collect()
        });
        entries.map(Self).ok_or_else(|| "parameter names, each with a list of values".into())
    }
}
