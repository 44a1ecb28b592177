//! Spark's MLlib and GraphX as a Rust crate: pipelines and graphs on one lazy, cached, partitioned dataset core.
//!
//! ```
//! use tindra::prelude::*;
//!
//! # fn main() -> Result<()> {
//! let session = Session::local();
//! let penguins = session.read_csv("data/penguins.csv")?.drop_nulls()?.cache();
//! let [train, test] = penguins.random_split([0.8, 0.2], 42)?;
//!
//! let model = Pipeline::new()
//!     .stage(StringIndexer::new("species", "label"))
//!     .stage(VectorAssembler::new(["bill_length_mm", "flipper_length_mm"], "features"))
//!     .stage(RandomForestClassifier::new())
//!     .fit(&train)?;
//! let accuracy = MulticlassClassificationEvaluator::accuracy().evaluate(&model.transform(&test)?)?;
//! assert!(accuracy > 0.9);
//! # Ok(())
//! # }
//! ```
//!
//! The modules follow Spark's packages, and the [`prelude`] has what most programs use.

mod graph_features;
mod report;

pub use graph_features::GraphFeatures;
pub use report::Report;
#[cfg(feature = "cluster")]
pub use tindra_cluster as cluster;
#[cfg(any(feature = "mongodb", feature = "mysql", feature = "postgres", feature = "s3", feature = "sqlite"))]
use tindra_connectors as _;
#[cfg(feature = "delta")]
pub use tindra_connectors::delta;
pub use tindra_core::{
    Broadcast, Cell, DataFrame, DataFrameReader, DataFrameWriter, Dataset, DatasetFunction, Format, GroupedData,
    JoinType, MakeSteps, Phase, Progress, ProgressEvent, ReadOptions, Recording, Row, RunLog, RunStep, SaveMode,
    Session, SessionBuilder, StepGuard, StorageLevel, Timings, column, expr, pass, print,
};
pub use tindra_graph as graph;
pub use tindra_model::{Error, ErrorKind, Result, atomic, choices, params};
#[cfg(feature = "stream")]
pub use tindra_stream as stream;
pub use {arrow, ndarray, serde_json};
#[doc(hidden)]
pub use {tindra_core::connect::connector, tindra_model::storage::shown};

#[doc(hidden)]
pub mod kinds {
    pub use tindra_core::remote::inventory;
    pub use tindra_core::remote::kinds::*;
    pub use tindra_graph::program;
}

/// Makes types of your own known by name, so that executors started from this program can run them. It stands outside
/// any function, and needs no feature.
///
/// | Kind | For a type that implements |
/// |---|---|
/// | `program` | [`graph::Messages`], and perhaps [`graph::Program`] |
/// | `function` | [`DatasetFunction`] |
/// | `steps` | [`MakeSteps`] |
/// | `scan`, `prepare`, `refine`, `shuffle`, `view`, `pass`, `tasks` | the trait of that name in [`pass`] |
///
/// ```
/// use tindra::prelude::*;
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Above(f64);
///
/// impl DatasetFunction for Above {
///     type Input = f64;
///     type Output = f64;
///
///     fn apply(&self, values: Dataset<f64>) -> Result<Dataset<f64>> {
///         let least = self.0;
///         Ok(values.filter(move |&value| value > least))
///     }
/// }
///
/// tindra::register! { function: Above; }
/// ```
#[macro_export]
macro_rules! register {
    ($($kind:ident: $($type:ty),+;)*) => {
        $($($crate::kinds::inventory::submit!($crate::kinds::$kind::<$type>());)+)*
    };
}

/// Pipelines and their stages.
pub mod ml {
    pub use tindra_ml::*;
    pub use tindra_model::{
        Datum, Fitted, Learned, Load, Model, Scorer, SparseVector, Step, Task, classification, clustering, feature,
        format, linear, names, param, regression, schema, sparse, tree, vector,
    };
}

/// What most programs use: `use tindra::prelude::*;`.
pub mod prelude {
    pub use arrow::datatypes::DataType;

    #[cfg(feature = "cluster")]
    pub use crate::cluster::Connect;
    #[cfg(feature = "delta")]
    pub use crate::delta::DeltaTable;
    pub use crate::expr::{
        Expr, Window, avg, col, count, count_distinct, count_rows, expr, lit, max, min, stddev, sum, udf, when, window,
    };
    pub use crate::graph::{
        Aggregates, Betweenness, Bfs, ClusteringCoefficient, EdgeDirection, Graph, Louvain, Messages, MissingVertices,
        PageRank, PartitionStrategy, PathDirection, Pregel, Program, ShortestPaths, Sources, Sssp, Triplet,
    };
    pub use crate::ml::classification::{
        ClassImpurity, DecisionTreeClassificationModel, DecisionTreeClassifier, GBTClassificationModel, GBTClassifier,
        LinearSVC, LinearSVCModel, LogisticFamily, LogisticRegression, LogisticRegressionModel, NaiveBayes,
        NaiveBayesModel, NaiveBayesType, RandomForestClassificationModel, RandomForestClassifier,
    };
    pub use crate::ml::clustering::{
        BisectingKMeans, BisectingKMeansModel, DistanceMeasure, GaussianMixture, GaussianMixtureModel, InitMode,
        KMeans, KMeansModel,
    };
    pub use crate::ml::evaluation::{
        BinaryClassificationEvaluator, BinaryMetric, ClusteringEvaluator, Evaluator, MulticlassClassificationEvaluator,
        MulticlassMetric, RegressionEvaluator, RegressionMetric, SilhouetteDistance,
    };
    pub use crate::ml::feature::{
        Binarizer, Bucketizer, CountVectorizer, CountVectorizerModel, GraphFeature, GraphFeaturesModel, HandleInvalid,
        HashingTF, IDF, IDFModel, ImputeStrategy, Imputer, ImputerModel, IndexToString, MaxAbsScaler,
        MaxAbsScalerModel, MinMaxScaler, MinMaxScalerModel, NGram, Normalizer, OneHotEncoder, OneHotEncoderModel, PCA,
        PCAModel, PolynomialExpansion, QuantileDiscretizer, RegexTokenizer, RobustScaler, RobustScalerModel,
        StandardScaler, StandardScalerModel, StopWordsRemover, StringIndexer, StringIndexerModel, StringOrder,
        TargetEncoder, TargetEncoderModel, TargetType, Tokenizer, VectorAssembler, VectorIndexer, VectorIndexerModel,
        VectorSlicer,
    };
    pub use crate::ml::param::Params;
    pub use crate::ml::recommendation::{ALS, ALSModel, ColdStart, Recommend};
    pub use crate::ml::regression::{
        DecisionTreeRegressionModel, DecisionTreeRegressor, GBTRegressionModel, GBTRegressor,
        GeneralizedLinearRegression, GeneralizedLinearRegressionModel, GlmFamily, GlmLink, LinearRegression,
        LinearRegressionModel, RandomForestRegressionModel, RandomForestRegressor, RegressionLoss, Solver,
    };
    pub use crate::ml::tree::FeatureSubset;
    pub use crate::ml::tuning::{
        CrossValidator, CrossValidatorModel, ParamGrid, TrainValidationSplit, TrainValidationSplitModel,
    };
    pub use crate::ml::{Estimator, Load, Pipeline, PipelineModel, SQLTransformer, Transformer};
    #[cfg(feature = "stream")]
    pub use crate::stream::{OutputMode, ReadStream, Trigger, WriteStream};
    pub use crate::{
        DataFrame, Dataset, DatasetFunction, Error, Format, GraphFeatures, JoinType, ReadOptions, Report, Result,
        SaveMode, Session, StorageLevel, column,
    };
}

/// The manual's Rust blocks, as tests.
#[cfg(doctest)]
#[doc = concat!(
    include_str!("../../README.md"),
    include_str!("../../docs/data.md"),
    include_str!("../../docs/datasets.md"),
    include_str!("../../docs/sql.md"),
    include_str!("../../docs/pipelines.md"),
    include_str!("../../docs/serving.md"),
    include_str!("../../docs/graphs.md"),
    include_str!("../../docs/reports.md"),
)]
struct Manual;

#[cfg(all(doctest, feature = "cluster"))]
#[doc = include_str!("../../docs/cluster.md")]
struct ClusterManual;

#[cfg(all(doctest, feature = "delta", feature = "stream"))]
#[doc = concat!(include_str!("../../docs/tables.md"), include_str!("../../docs/streaming.md"))]
struct TablesManual;
