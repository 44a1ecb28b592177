//! The types that parameters have, to and from JSON and Rust's literals.

use serde_json::Value;

use crate::{Error, Result};

/// A type that a parameter can have.
pub trait Param: Sized {
    /// The value as JSON.
    fn to_json(&self) -> Value;

    /// The value from JSON, or what was expected instead.
    fn from_json(value: &Value) -> Result<Self, String>;
}

/// Reads the value of the parameter `name`.
pub fn parse<T: Param>(name: &str, value: &Value) -> Result<T> {
    T::from_json(value).map_err(|expected| Error::parameter(format!("{name} must be {expected}, not {value}")))
}

impl Param for f64 {
    fn to_json(&self) -> Value {
        match *self {
            f64::INFINITY => "Infinity".into(),
            f64::NEG_INFINITY => "-Infinity".into(),
            value if value.is_nan() => "NaN".into(),
            value => value.into(),
        }
    }

    fn from_json(value: &Value) -> Result<Self, String> {
        value.as_f64().or_else(|| value.as_str()?.parse().ok()).ok_or_else(|| "a number".into())
    }
}

/// The largest count that a file holds. A larger one, such as `usize::MAX` for "no limit", is saved as this.
const MAX_COUNT: u64 = (1 << 53) - 1;

impl Param for usize {
    fn to_json(&self) -> Value {
        (*self as u64).min(MAX_COUNT).into()
    }

    fn from_json(value: &Value) -> Result<Self, String> {
        let whole = value.as_f64().filter(|number| number.fract() == 0.0 && (0.0..=MAX_COUNT as f64).contains(number));
        whole.map(|number| number as usize).ok_or_else(|| "a whole number, 0 or more".into())
    }
}

/// A seed. Spark's are signed, so a negative one is read as its 64 bits.
impl Param for u64 {
    fn to_json(&self) -> Value {
        (*self).into()
    }

    fn from_json(value: &Value) -> Result<Self, String> {
        value.as_u64().or_else(|| value.as_i64().map(i64::cast_unsigned)).ok_or_else(|| "a whole number".into())
    }
}

impl Param for bool {
    fn to_json(&self) -> Value {
        (*self).into()
    }

    fn from_json(value: &Value) -> Result<Self, String> {
        value.as_bool().ok_or_else(|| "true or false".into())
    }
}

impl Param for String {
    fn to_json(&self) -> Value {
        self.as_str().into()
    }

    fn from_json(value: &Value) -> Result<Self, String> {
        match value {
            Value::String(text) => Ok(text.clone()),
            Value::Number(number) => Ok(number.to_string()),
            _ => Err("text".into()),
        }
    }
}

/// A single value is a list of one.
impl<T: Param> Param for Vec<T> {
    fn to_json(&self) -> Value {
        self.iter().map(T::to_json).collect()
    }

    fn from_json(value: &Value) -> Result<Self, String> {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        items.iter().map(T::from_json).collect::<Result<_, _>>().map_err(|item| format!("a list, each item {item}"))
    }
}

impl<T: Param> Param for Option<T> {
    fn to_json(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::to_json)
    }

    fn from_json(value: &Value) -> Result<Self, String> {
        if value.is_null() { Ok(None) } else { T::from_json(value).map(Some) }
    }
}

/// A Rust value that can stand for a parameter's: a number, a boolean, text, a choice or a list.
pub trait ToValue {
    /// The value as a spec would give it.
    fn to_value(&self) -> Value;
}

impl<T: Param> ToValue for T {
    fn to_value(&self) -> Value {
        self.to_json()
    }
}

impl ToValue for i32 {
    fn to_value(&self) -> Value {
        (*self).into()
    }
}

impl ToValue for &str {
    fn to_value(&self) -> Value {
        (*self).into()
    }
}

impl<T: ToValue> ToValue for &[T] {
    fn to_value(&self) -> Value {
        self.iter().map(T::to_value).collect()
    }
}

impl<T: ToValue, const N: usize> ToValue for [T; N] {
    fn to_value(&self) -> Value {
        self.as_slice().to_value()
    }
}

/// What a builder method accepts for a parameter of type `T`: a `&str` for a `String`, an array for a list.
pub trait IntoParam<T> {
    /// Converts.
    fn into_param(self) -> T;
}

impl<T: Param> IntoParam<T> for T {
    fn into_param(self) -> T {
        self
    }
}

macro_rules! into_param {
    ($($from:ty => $to:ty, $convert:expr;)*) => {$(
        impl IntoParam<$to> for $from {
            fn into_param(self) -> $to {
                $convert(self)
            }
        }
    )*};
}

into_param! {
    &str => String, String::from;
    &String => String, String::from;
    &str => Option<String>, |text: &str| Some(text.into());
    String => Option<String>, Some;
    usize => Option<usize>, Some;
    f64 => Option<f64>, Some;
    bool => Option<bool>, Some;
    Vec<&str> => Vec<String>, |items: Vec<&str>| items.as_slice().into_param();
}

impl<T: IntoParam<U>, U, const N: usize> IntoParam<Vec<U>> for [T; N] {
    fn into_param(self) -> Vec<U> {
        self.into_iter().map(T::into_param).collect()
    }
}

impl<T: IntoParam<U> + Clone, U> IntoParam<Vec<U>> for &[T] {
    fn into_param(self) -> Vec<U> {
        self.iter().cloned().map(T::into_param).collect()
    }
}
