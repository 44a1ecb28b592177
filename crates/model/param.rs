//! The parameter protocol, through which pipelines, searches, spec files and saved models drive any stage.
//!
//! [`params!`](crate::params) declares a stage's parameters with their defaults and allowed values, and
//! [`choices!`](crate::choices) declares a parameter that takes one of a few names.

use std::fmt::Debug;

use serde_json::Value;

use crate::{Error, Result, names};

/// Parameter or attribute values by name, in order.
pub type ParamMap = serde_json::Map<String, Value>;

/// Anything with named parameters. Only [`Params::type_name`] is required.
pub trait Params: Debug + Send + Sync + 'static {
    /// The name under which spec files and saved models know this type.
    fn type_name(&self) -> &'static str;

    /// The current values.
    fn params(&self) -> ParamMap {
        ParamMap::new()
    }

    /// What a parameter is for, or with `None` the type itself, as its documentation says.
    fn about(&self, _param: Option<&str>) -> String {
        String::new()
    }

    /// Whether [`Params::set_param`] knows this name.
    fn has_param(&self, name: &str) -> bool {
        self.params().keys().any(|known| names::same(known, name))
    }

    /// Sets a parameter, spelled as in Rust or as in Spark.
    fn set_param(&mut self, name: &str, _value: &Value) -> Result<()> {
        Err(unknown(self.type_name(), name, &[]))
    }

    /// Checks that every value is allowed.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}

/// Sets each of `params` on `stage`.
pub fn configure<P: Params>(mut stage: P, params: &ParamMap) -> Result<P> {
    for (index, (name, value)) in params.iter().enumerate() {
        if let Some(earlier) = params.keys().take(index).find(|earlier| names::same(earlier, name)) {
            return Err(Error::parameter(format!("{earlier:?} and {name:?} are the same parameter; keep one")));
        }
        stage.set_param(name, value)?;
    }
    Ok(stage)
}

/// The error for a parameter that a stage does not have.
pub fn unknown(type_name: &str, name: &str, known: &[&str]) -> Error {
    Error::parameter(format!("{type_name} has no parameter {name:?}; {}", names::suggest(name, known)))
}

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

impl Param for usize {
    fn to_json(&self) -> Value {
        (*self).into()
    }

    fn from_json(value: &Value) -> Result<Self, String> {
        let whole = value.as_f64().filter(|number| number.fract() == 0.0 && (0.0..9e15).contains(number));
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

/// The first paragraph of the doc comments among these attributes.
#[doc(hidden)]
pub fn prose(attributes: &[&str]) -> String {
    let lines = attributes
        .iter()
        .filter_map(|attribute| Some(attribute.strip_prefix("doc")?.split_once('"')?.1.rsplit_once('"')?.0.trim()));
    Vec::from_iter(lines.take_while(|line| !line.is_empty())).join(" ").replace("[`", "`").replace("`]", "`")
}

/// Declares a struct of parameters, with a builder method for each, [`Default`] and [`Params`].
///
/// Each line gives a name, a type, a default and optionally a [`Rule`]. A closing `check = function;`
/// adds a check that involves several parameters.
///
/// ```
/// use tindra_model::param::Params;
///
/// tindra_model::params! {
///     /// Caps a column.
///     pub struct Cap {
///         /// The column to cap.
///         input_col: String = "", Named;
///         /// The highest value kept.
///         limit: f64 = 1.0, AtLeast(0.0);
///     }
/// }
///
/// let error = Cap::default().input_col("x").limit(-1.0).check().unwrap_err();
/// assert_eq!(error.to_string(), "limit must be 0 or more, not -1.0");
/// ```
#[macro_export]
macro_rules! params {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$doc:meta])* $field:ident: $type:ty = $default:expr $(, $rule:expr)?;)*
        }
        $(check = $check:expr;)?
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        $visibility struct $name {
            $($(#[$doc])* pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $crate::param::IntoParam::<$type>::into_param($default),)* }
            }
        }

        #[allow(dead_code, clippy::wrong_self_convention)]
        impl $name {
            $(
                $(#[$doc])*
                #[doc = concat!("\n\nThe default is `", stringify!($default), "`.")]
                #[must_use]
                pub fn $field(mut self, value: impl $crate::param::IntoParam<$type>) -> Self {
                    self.$field = value.into_param();
                    self
                }
            )*
        }

        impl $crate::param::Params for $name {
            fn type_name(&self) -> &'static str {
                stringify!($name)
            }

            fn params(&self) -> $crate::param::ParamMap {
                [$((stringify!($field).to_owned(), $crate::param::Param::to_json(&self.$field))),*].into_iter().collect()
            }

            fn about(&self, param: Option<&str>) -> String {
                $crate::param::prose(match param {
                    $(Some(stringify!($field)) => &[$(stringify!($doc)),*],)*
                    Some(_) => &[],
                    None => &[$(stringify!($meta)),*],
                })
            }

            fn set_param(&mut self, name: &str, value: &$crate::Value) -> $crate::Result<()> {
                $(if $crate::names::same(name, stringify!($field)) {
                    self.$field = $crate::param::parse(stringify!($field), value)?;
                    return Ok(());
                })*
                Err($crate::param::unknown(stringify!($name), name, &[$(stringify!($field)),*]))
            }

            fn check(&self) -> $crate::Result<()> {
                #[allow(unused_imports)]
                use $crate::param::Rule::*;
                $($($rule.check(stringify!($field), &$crate::param::Param::to_json(&self.$field))?;)?)*
                $($check(self)?;)?
                Ok(())
            }
        }
    };
}

/// Declares an enum for a parameter that takes one of a few names. Names match in Rust's or Spark's spelling.
#[macro_export]
macro_rules! choices {
    (
        $(#[$meta:meta])*
        $visibility:vis enum $name:ident {
            $($(#[$doc:meta])* $variant:ident = $text:literal,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        $visibility enum $name {
            $($(#[$doc])* $variant,)*
        }

        impl $name {
            /// The name in spec files and on the command line.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                $crate::param::parse("the value", &text.into())
            }
        }

        impl $crate::param::Param for $name {
            fn to_json(&self) -> $crate::Value {
                self.name().into()
            }

            fn from_json(value: &$crate::Value) -> $crate::Result<Self, String> {
                let named = |choice: &Self| value.as_str().is_some_and(|text| $crate::names::same(text, choice.name()));
                let names = || [$(concat!('"', $text, '"')),*].join(", ");
                [$(Self::$variant),*].into_iter().find(named).ok_or_else(|| format!("one of {}", names()))
            }
        }
    };
}
