//! The list of the stages in this crate.

use crate::format::SavedStage;
use crate::{Fitted, Load, Model, Result};

/// Calls a macro with the stages that have nothing to learn, and then with those that are fitted.
#[doc(hidden)]
#[macro_export]
macro_rules! with_stages {
    ($then:ident) => {
        $then! {
            fixed: [
                feature::Binarizer,
                feature::Bucketizer,
                feature::HashingTF,
                feature::IndexToString,
                feature::NGram,
                feature::Normalizer,
                feature::PolynomialExpansion,
                feature::RegexTokenizer,
                feature::StopWordsRemover,
                feature::Tokenizer,
                feature::VectorAssembler,
                feature::VectorSlicer,
            ]
            fitted: [
                classification::DecisionTreeClassifier,
                classification::GBTClassifier,
                classification::LinearSVC,
                classification::LogisticRegression,
                classification::NaiveBayes,
                classification::RandomForestClassifier,
                clustering::BisectingKMeans,
                clustering::GaussianMixture,
                clustering::KMeans,
                feature::CountVectorizer,
                feature::IDF,
                feature::Imputer,
                feature::MaxAbsScaler,
                feature::MinMaxScaler,
                feature::OneHotEncoder,
                feature::PCA,
                feature::RobustScaler,
                feature::StandardScaler,
                feature::StringIndexer,
                feature::TargetEncoder,
                feature::VectorIndexer,
                recommendation::ALS,
                regression::DecisionTreeRegressor,
                regression::GBTRegressor,
                regression::GeneralizedLinearRegression,
                regression::LinearRegression,
                regression::RandomForestRegressor,
            ]
        }
    };
}

fn load_as<M: Load + Model>(saved: &SavedStage) -> Option<Result<Box<dyn Model>>> {
    (saved.type_name == M::SAVED_AS).then(|| Ok(Box::new(M::from_saved(saved)?) as Box<dyn Model>))
}

macro_rules! loaders {
    (fixed: [$($home:ident::$fixed:ident,)*] fitted: [$($module:ident::$fitted:ident,)*]) => {
        $(impl Load for crate::$home::$fixed {
            const SAVED_AS: &'static str = stringify!($fixed);

            fn from_saved(saved: &SavedStage) -> Result<Self> {
                saved.params()
            }
        })*

        /// Rebuilds a stage, if it is one of this crate's.
        pub(crate) fn load(saved: &SavedStage) -> Option<Result<Box<dyn Model>>> {
            let loaders = [
                load_as::<crate::feature::GraphFeaturesModel>,
                $(load_as::<crate::$home::$fixed>,)*
                $(load_as::<Fitted<crate::$module::$fitted>>,)*
            ];
            loaders.into_iter().find_map(|load| load(saved))
        }
    };
}

with_stages!(loaders);
