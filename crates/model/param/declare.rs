//! The macros that declare parameters and choices.

/// The first paragraph of the doc comments among these attributes.
pub fn prose(attributes: &[&str]) -> String {
    let lines = attributes
        .iter()
        .filter_map(|attribute| Some(attribute.strip_prefix("doc")?.split_once('"')?.1.rsplit_once('"')?.0.trim()));
    Vec::from_iter(lines.take_while(|line| !line.is_empty())).join(" ").replace("[`", "`").replace("`]", "`")
}

/// Declares a struct of parameters, with a builder method for each, [`Default`] and
/// [`Params`](crate::param::Params).
///
/// Each line gives a name, a type, a default and optionally a [`Rule`](crate::param::Rule). A closing
/// `check = function;` adds a check that involves several parameters.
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
                [$((stringify!($field).to_owned(), $crate::param::Param::to_json(&self.$field))),*]
                    .into_iter()
                    .collect()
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
