//! The column parameters that feature stages share.

/// Declares a stage that turns `input_col` into `output_col`.
macro_rules! one_column {
    ($(#[$meta:meta])* $name:ident { $($own:tt)* } $($check:tt)*) => {
        $crate::params! {
            $(#[$meta])*
            pub struct $name {
                /// The column to read.
                input_col: String = "", Named;
                /// The column to add.
                output_col: String = "", Named;
                $($own)*
            }
            $($check)*
        }

        impl $name {
            /// Turns `input_col` into `output_col`.
            pub fn new(input_col: &str, output_col: &str) -> Self {
                Self::default().input_col(input_col).output_col(output_col)
            }
        }
    };
}

/// Declares a stage that treats one column, or each of several, on its own.
macro_rules! each_column {
    ($(#[$meta:meta])* $name:ident { $($own:tt)* } $(check = $check:expr;)?) => {
        $crate::params! {
            $(#[$meta])*
            pub struct $name {
                /// The column to read.
                input_col: Option<String> = None, Named;
                /// The column to add.
                output_col: Option<String> = None, Named;
                /// Several columns to read, in place of `input_col`.
                input_cols: Vec<String> = Vec::<String>::new(), Named;
                /// The column to add for each of `input_cols`.
                output_cols: Vec<String> = Vec::<String>::new(), Named;
                $($own)*
            }
            check = |stage: &$name| {
                match (&stage.input_col, &stage.output_col, stage.input_cols.len(), stage.output_cols.len()) {
                    (Some(_), Some(_), 0, 0) => Ok(()),
                    (None, None, inputs, outputs) if inputs == outputs && inputs > 0 => Ok(()),
                    _ => Err($crate::Error::parameter(
                        "set input_col and output_col, or else input_cols and as many output_cols",
                    )),
                }
                $(.and_then(|()| $check(stage)))?
            };
        }

        impl $name {
            /// Turns one column into another.
            pub fn new(input_col: &str, output_col: &str) -> Self {
                Self::default().input_col(input_col).output_col(output_col)
            }

            /// Turns each of several columns into another.
            pub fn many(
                input_cols: impl $crate::param::IntoParam<Vec<String>>,
                output_cols: impl $crate::param::IntoParam<Vec<String>>,
            ) -> Self {
                Self::default().input_cols(input_cols).output_cols(output_cols)
            }

            /// Each input column with its output column.
            pub fn columns(&self) -> impl Iterator<Item = (&String, &String)> {
                self.input_col.iter().chain(&self.input_cols).zip(self.output_col.iter().chain(&self.output_cols))
            }
        }
    };
}

pub(crate) use {each_column, one_column};
