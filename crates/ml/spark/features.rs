//! Spark's feature stages.

use std::collections::BTreeMap;

use arrow::array::{Array, AsArray};
use tindra_model::feature::*;
use tindra_model::vector::numbers;

use super::algebra::{Matrix, Vector};
use super::folder::data;
use super::{Loaded, Saved, damaged};
use crate::SQLTransformer;

/// How a target encoder marks the category of nulls, and the totals over all categories.
const NULL_CATEGORY: f64 = -1.0;
const ALL_CATEGORIES: f64 = i32::MAX as f64;

pub(super) fn load(saved: &Saved) -> Option<Loaded> {
    let load: fn(&Saved) -> Loaded = match saved.class.as_str() {
        "Binarizer" => |saved| saved.fixed::<Binarizer>(),
        "Bucketizer" => |saved| saved.fixed::<Bucketizer>(),
        "HashingTF" => |saved| saved.fixed::<HashingTF>(),
        "IndexToString" => |saved| saved.fixed::<IndexToString>(),
        "NGram" => |saved| saved.fixed::<NGram>(),
        "Normalizer" => |saved| saved.fixed::<Normalizer>(),
        "PolynomialExpansion" => |saved| saved.fixed::<PolynomialExpansion>(),
        "RegexTokenizer" => |saved| saved.fixed::<RegexTokenizer>(),
        "SQLTransformer" => |saved| saved.fixed::<SQLTransformer>(),
        "StopWordsRemover" => |saved| saved.fixed::<StopWordsRemover>(),
        "Tokenizer" => |saved| saved.fixed::<Tokenizer>(),
        "VectorAssembler" => |saved| saved.fixed::<VectorAssembler>(),
        "VectorSlicer" => |saved| saved.fixed::<VectorSlicer>(),
        "CountVectorizerModel" => |saved| saved.fitted::<CountVectorizer>(saved.data()?),
        "IDFModel" => |saved| {
            data!(saved => idf: Vector, doc_freq: Vec<usize>, num_docs: usize);
            saved.fitted::<IDF>(IDFState { idf: idf.dense()?, doc_freq, num_docs })
        },
        "ImputerModel" => |saved| {
            let (stage, table) = (saved.params::<Imputer>()?, saved.table("data")?);
            let surrogates =
                stage.columns().map(|(column, _)| table.values::<f64>(column)).collect::<Result<Vec<_>, _>>()?.concat();
            saved.fitted::<Imputer>(ImputerState { surrogates, from_integers: vec![] })
        },
        "MaxAbsScalerModel" => |saved| {
            data!(saved => max_abs: Vector);
            saved.fitted::<MaxAbsScaler>(MaxAbsScalerState { max_abs: max_abs.dense()? })
        },
        "MinMaxScalerModel" => |saved| {
            data!(saved => original_min: Vector, original_max: Vector);
            saved.fitted::<MinMaxScaler>(MinMaxScalerState {
                original_min: original_min.dense()?,
                original_max: original_max.dense()?,
            })
        },
        "OneHotEncoderModel" => |saved| {
            data!(saved => category_sizes: Vec<usize>);
            saved.fitted::<OneHotEncoder>(OneHotEncoderState { category_sizes })
        },
        "PCAModel" => |saved| {
            data!(saved => pc: Matrix, explained_variance: Vector);
            saved.fitted::<PCA>(PCAState { components: pc.columns()?, explained_variance: explained_variance.dense()? })
        },
        "RobustScalerModel" => |saved| {
            data!(saved => median: Vector, range: Vector);
            saved.fitted::<RobustScaler>(RobustScalerState { median: median.dense()?, range: range.dense()? })
        },
        "StandardScalerModel" => |saved| {
            data!(saved => mean: Vector, std: Vector);
            saved.fitted::<StandardScaler>(StandardScalerState { mean: mean.dense()?, std: std.dense()? })
        },
        "StringIndexerModel" => |saved| {
            data!(saved => labels_array: Vec<Vec<String>>);
            saved.fitted::<StringIndexer>(StringIndexerState {
                from_text: vec![false; labels_array.len()],
                labels_array,
            })
        },
        "TargetEncoderModel" => target_encoder,
        "VectorIndexerModel" => vector_indexer,
        _ => return None,
    };
    Some(load(saved))
}

fn target_encoder(saved: &Saved) -> Loaded {
    #[derive(serde::Deserialize)]
    struct Column {
        index: usize,
        categories: Vec<f64>,
        counts: Vec<f64>,
        stats: Vec<f64>,
    }
    // Spark keeps the sum of binary labels, and the mean of others.
    let has_sums = saved.params::<TargetEncoder>()?.target_type == TargetType::Binary;
    let of_column = |Column { index, categories, counts, stats }: Column| {
        let all =
            categories.into_iter().zip(counts).zip(stats).filter(|((category, _), _)| *category != ALL_CATEGORIES);
        let entry = |((category, count), stat): ((f64, f64), f64)| {
            (
                (category != NULL_CATEGORY).then_some(category as usize),
                TargetStats { count, sum: if has_sums { stat } else { stat * count } },
            )
        };
        (index, all.map(entry).collect())
    };
    let columns: BTreeMap<usize, _> = saved.rows("data")?.into_iter().map(of_column).collect();
    saved.fitted::<TargetEncoder>(TargetEncoderState { stats: columns.into_values().collect() })
}

/// Its maps have doubles for keys, so they are read as Arrow has them.
fn vector_indexer(saved: &Saved) -> Loaded {
    data!(saved => num_features: usize);
    let (batch, wrong) = (saved.table("data")?.select(["categoryMaps"])?.take(1)?, || damaged("categoryMaps"));
    let features = batch.column(0).as_map_opt().ok_or_else(wrong)?;
    let (maps, mut categories) =
        (features.values().as_map_opt().ok_or_else(wrong)?, vec![None; num_features.min(1 << 24)]);
    for (&feature, nth) in numbers(features.keys())?.iter().zip(0..maps.len()) {
        let entries = maps.value(nth);
        let mut pairs: Vec<(f64, f64)> =
            numbers(entries.column(1))?.iter().copied().zip(numbers(entries.column(0))?.iter().copied()).collect();
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        *categories.get_mut(feature as usize).ok_or_else(wrong)? =
            Some(pairs.into_iter().map(|(_, value)| value).collect());
    }
    saved.fitted::<VectorIndexer>(VectorIndexerState { categories })
}
