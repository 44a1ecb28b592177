use std::collections::HashSet;
use std::ops::RangeInclusive;

use serde_json::{Value, json};
use tindra_kernels::random::{Purpose, Stream};
use tindra_model::param::{Param, ParamMap, ToValue};
use tindra_model::{Error, Result, names};

/// The most combinations in a grid.
pub(super) const MAX_CANDIDATES: usize = 100_000;
/// A random search gives up on finding new candidates after this many draws for each.
const DRAWS_EACH: usize = 50;

#[derive(Clone, Debug)]
enum Values {
    Listed(Vec<Value>),
    Between { ends: [Value; 2], log: bool },
}

impl Values {
    /// The value at a uniform draw.
    fn at(&self, unit: f64, is_whole: bool) -> Option<Value> {
        let (ends, log) = match self {
            Self::Listed(values) => return values.get((unit * values.len() as f64) as usize).cloned(),
            Self::Between { ends, log } => (ends, *log),
        };
        let (low, high) = (ends[0].as_f64()?, ends[1].as_f64()?);
        let low = if is_whole { low.ceil() } else { low };
        let top = high + f64::from(is_whole);
        let drawn = if log { low * (top / low).powf(unit) } else { low + unit * (top - low) }.min(high);
        (low <= high && (low > 0.0 || !log))
            .then(|| if is_whole { (drawn.floor() as i64).into() } else { drawn.into() })
    }
}

/// Values to try for each of some parameters. A search tries every combination, with the last parameter varying
/// fastest, unless its `num_candidates` has it draw some at random.
#[derive(Clone, Debug, Default)]
pub struct ParamGrid(Vec<(String, Values)>);

impl ParamGrid {
    /// A grid with one combination, which changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    fn with(mut self, name: &str, values: Values) -> Self {
        self.0.push((name.into(), values));
        self
    }

    /// Adds a parameter of the estimator, or of any stage if it is a [`Pipeline`](crate::Pipeline).
    #[must_use]
    pub fn add<V: ToValue>(self, name: &str, values: impl IntoIterator<Item = V>) -> Self {
        self.with(name, Values::Listed(values.into_iter().map(|value| value.to_value()).collect()))
    }

    /// Adds a parameter that a random search draws evenly from a range, as a whole number if it takes no other.
    #[must_use]
    pub fn add_range<V: ToValue>(self, name: &str, range: RangeInclusive<V>) -> Self {
        self.with(name, Values::Between { ends: [range.start().to_value(), range.end().to_value()], log: false })
    }

    /// The same with its logarithm drawn evenly.
    #[must_use]
    pub fn add_log_range<V: ToValue>(self, name: &str, range: RangeInclusive<V>) -> Self {
        self.with(name, Values::Between { ends: [range.start().to_value(), range.end().to_value()], log: true })
    }

    fn check(&self) -> Result<()> {
        for (index, (name, values)) in self.0.iter().enumerate() {
            let problem = match values {
                _ if self.0[..index].iter().any(|(earlier, _)| names::same(earlier, name)) => {
                    "is there twice; keep one"
                }
                _ if values.at(0.0, false).is_some() => continue,
                Values::Listed(_) => "has no values; give it some or leave it out",
                Values::Between { .. } => "needs a min that is at most its max, and above 0 for a logarithmic range",
            };
            return Err(Error::parameter(format!("in the grid, {name} {problem}")));
        }
        Ok(())
    }

    /// Every combination.
    pub fn candidates(&self) -> Result<Vec<ParamMap>> {
        self.check()?;
        let mut candidates = vec![ParamMap::new()];
        for (name, values) in &self.0 {
            let refuse = |problem: String| {
                Err(Error::parameter(format!("in the grid, {name} {problem}; set num_candidates to draw some")))
            };
            let Values::Listed(values) = values else { return refuse("is a range".into()) };
            if values.len() * candidates.len() > MAX_CANDIDATES {
                return refuse(format!("takes it past {MAX_CANDIDATES} combinations"));
            }
            let extended = |candidate: &ParamMap, value: &Value| {
                candidate.clone().into_iter().chain([(name.clone(), value.clone())]).collect()
            };
            candidates =
                candidates.iter().flat_map(|candidate| values.iter().map(|value| extended(candidate, value))).collect();
        }
        Ok(candidates)
    }

    /// `count` different combinations drawn at random, or all if there are fewer.
    pub(super) fn sample(
        &self,
        count: usize,
        seed: u64,
        takes_fractions: impl Fn(&str) -> bool,
    ) -> Result<Vec<ParamMap>> {
        self.check()?;
        let (draws, mut seen) = (Stream::new(seed, Purpose::Candidates), HashSet::new());
        let is_whole: Vec<bool> = self.0.iter().map(|(name, _)| !takes_fractions(name)).collect();
        let draw = |nth: usize| -> ParamMap {
            let value = |((name, values), at): (&(String, Values), u64)| {
                Some((name.clone(), values.at(draws.fork(nth as u64).unit(at), is_whole[at as usize])?))
            };
            self.0.iter().zip(0..).filter_map(value).collect()
        };
        Ok((0..count.saturating_mul(DRAWS_EACH))
            .map(draw)
            .filter(|drawn| seen.insert(json!(drawn).to_string()))
            .take(count)
            .collect())
    }
}

impl Param for ParamGrid {
    fn to_json(&self) -> Value {
        let to_json = |values: &Values| match values {
            Values::Listed(values) => json!(values),
            Values::Between { ends, log } => json!({ "min": ends[0], "max": ends[1], "log": log }),
        };
        self.0.iter().map(|(name, values)| (name.clone(), to_json(values))).collect()
    }

    fn from_json(value: &Value) -> Result<Self, String> {
        let values = |given: &Value| match given {
            Value::Object(range) if range.keys().all(|key| ["min", "max", "log"].contains(&key.as_str())) => {
                let log = range.get("log").map_or(Some(false), Value::as_bool)?;
                Some(Values::Between { ends: [given["min"].clone(), given["max"].clone()], log })
            }
            _ => given.as_array().cloned().map(Values::Listed),
        };
        let entries = value
            .as_object()
            .and_then(|grid| grid.iter().map(|(name, given)| Some((name.clone(), values(given)?))).collect());
        entries
            .map(Self)
            .ok_or_else(|| "parameter names, each with a list of values or with a min, a max and perhaps log".into())
    }
}
