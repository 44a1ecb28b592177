//! Allowed values, checked in one place so that errors read alike.

use serde_json::Value;

use crate::{Error, Result};

/// The values that a parameter allows. A rule on a list or an optional value holds for each value in it.
#[derive(Clone, Copy, Debug)]
pub enum Rule {
    /// A finite number, this or more.
    AtLeast(f64),
    /// A finite number above this.
    Above(f64),
    /// A number between these, both included.
    Between(f64, f64),
    /// Above 0 and at most 1.
    Share,
    /// Any finite number.
    Finite,
    /// Text that is not empty.
    Named,
}

impl Rule {
    /// Checks the value of the parameter `name`.
    pub fn check(self, name: &str, value: &Value) -> Result<()> {
        let number = match value {
            Value::Null => return Ok(()),
            Value::Array(items) => return items.iter().try_for_each(|item| self.check(name, item)),
            _ => value.as_f64().unwrap_or(f64::NAN),
        };
        let (allowed, expected) = match self {
            Self::AtLeast(least) => (number >= least, format!("{least} or more")),
            Self::Above(bound) => (number > bound, format!("above {bound}")),
            Self::Between(least, most) => ((least..=most).contains(&number), format!("from {least} to {most}")),
            Self::Share => (number > 0.0 && number <= 1.0, "above 0 and at most 1".into()),
            Self::Finite => (number.is_finite(), "a finite number".into()),
            Self::Named => (value != "", "set to a name".into()),
        };
        if allowed { Ok(()) } else { Err(Error::parameter(format!("{name} must be {expected}, not {value}"))) }
    }
}
