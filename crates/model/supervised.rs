//! The column parameters of every learner that has a label.

/// Declares such a learner, with parameters of its own after those.
macro_rules! supervised {
    ($(#[$meta:meta])* $name:ident { $($own:tt)* } $($check:tt)*) => {
        $crate::params! {
            $(#[$meta])*
            pub struct $name {
                /// The vector column of features.
                features_col: String = "features", Named;
                /// The column to predict.
                label_col: String = "label", Named;
                /// The column to add.
                prediction_col: String = "prediction", Named;
                /// A column of row weights.
                weight_col: Option<String> = None, Named;
                $($own)*
            }
            $($check)*
        }

        impl $name {
            /// With the default parameters.
            pub fn new() -> Self {
                Self::default()
            }
        }
    };
}

pub(crate) use supervised;
