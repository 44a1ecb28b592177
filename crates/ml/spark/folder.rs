//! One stage's folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;
use tindra_core::{DataFrame, Session};
use tindra_model::param::{ParamMap, Params};
use tindra_model::{Error, Fitted, Learned, Result, names};

use super::{Loaded, damaged, refusal};
use crate::Transformer;

/// Parameters that would change what a model gives, and that Tindra's stages lack. The others that they lack concern
/// only fitting.
const UNSUPPORTED: [&str; 2] = ["leafCol", "varianceCol"];
/// Those that only fitting uses, which may have values that Tindra's stage would refuse.
const FOR_FITTING: [&str; 4] = ["loss", "solver", "maxBins", "validationTol"];

pub(super) struct Saved<'a> {
    session: &'a Session,
    folder: &'a Path,
    /// The name of Spark's class, without its package if that is Spark's.
    pub class: String,
    pub metadata: Value,
}

/// The JSON in a folder of one text file.
pub(super) fn read_metadata(folder: &Path) -> Result<Value> {
    let parts = folder.join("metadata").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut parts =
        parts.filter(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("part-")));
    let advice = "this folder has no metadata/part-*; give a model file, or a folder that Spark's `save` wrote";
    let path = parts.next().ok_or_else(|| Error::file(folder, advice))?;
    let text = std::fs::read_to_string(&path).map_err(|cause| Error::file(&path, cause))?;
    serde_json::from_str(&text).map_err(|cause| Error::file(&path, cause))
}

impl<'a> Saved<'a> {
    pub fn open(session: &'a Session, folder: &'a Path) -> Result<Self> {
        let metadata = read_metadata(folder)?;
        let class = metadata["class"].as_str().unwrap_or_default();
        let is_sparks = class.starts_with("org.apache.spark.ml.") || class.starts_with("pyspark.ml.");
        let class = class.rsplit('.').next().filter(|_| is_sparks).unwrap_or(class).into();
        if let Some(version) =
            metadata["sparkVersion"].as_str().filter(|version| version.starts_with("1.") || version.starts_with("2."))
        {
            return Err(Error::file(
                folder,
                format!("Spark {version} saved this; load and save it with Spark 3 or later"),
            ));
        }
        Ok(Self { session, folder, class, metadata })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// The folders of a pipeline's stages, in order.
    pub fn stage_folders(&self) -> Result<Vec<PathBuf>> {
        let ids = self.metadata["paramMap"]["stageUids"].as_array().ok_or_else(|| damaged("the list of stages"))?;
        let digits = ids.len().to_string().len();
        let folder = |(index, id): (usize, &Value)| {
            let id = id.as_str().filter(|id| !id.contains(['/', '\\'])).ok_or_else(|| damaged("the id of a stage"))?;
            Ok(self.path("stages").join(format!("{index:0digits$}_{id}")))
        };
        ids.iter().enumerate().map(folder).collect()
    }

    pub fn table(&self, name: &str) -> Result<DataFrame> {
        self.session.read_parquet(self.path(name))
    }

    pub fn rows<T: DeserializeOwned + Send + 'static>(&self, name: &str) -> Result<Vec<T>> {
        self.table(name)?.to_structs()
    }

    /// The one row of the stage's data.
    pub fn data<T: DeserializeOwned + Send + 'static>(&self) -> Result<T> {
        self.rows("data")?.pop().ok_or_else(|| damaged("the data"))
    }

    /// A count that the metadata records.
    pub fn count(&self, name: &str) -> Result<usize> {
        self.metadata[name]
            .as_u64()
            .filter(|&count| count <= tindra_model::sparse::MAX_WIDTH as u64)
            .map(|count| count as usize)
            .ok_or_else(|| damaged(name))
    }

    /// Our stage with Spark's parameters.
    pub fn params<P: Params + Default>(&self) -> Result<P> {
        let section = |name: &str| self.metadata[name].as_object().cloned().unwrap_or_default();
        let (mut all, mut stage): (ParamMap, _) = (section("defaultParamMap"), P::default());
        all.retain(|name, _| name != "outputCol" || self.metadata["paramMap"]["outputCols"].is_null());
        all.extend(section("paramMap"));
        if let Some(name) = UNSUPPORTED.iter().find(|&&name| all.get(name).is_some_and(|value| value != "")) {
            return Err(refusal(format!("Tindra cannot give the column {name}; unset it and save the model again")));
        }
        let locale = all.get("locale").and_then(Value::as_str).unwrap_or_default();
        let ignores_case = all.get("caseSensitive").and_then(Value::as_bool) != Some(true);
        if ignores_case && ["tr", "az", "lt"].contains(&locale.split('_').next().unwrap_or_default()) {
            return Err(refusal(format!(
                "Tindra lacks the letter cases of the locale {locale}; set locale to en and save the model again"
            )));
        }
        // Spark passes over these, where Tindra's stages would refuse them.
        let is_tweedie = all.get("family").and_then(Value::as_str).is_some_and(|family| names::same(family, "tweedie"));
        let has_thresholds = all.contains_key("thresholds");
        all.retain(|name, _| match name.as_str() {
            "link" => !is_tweedie,
            "variancePower" | "linkPower" => is_tweedie,
            "threshold" => !has_thresholds,
            _ => true,
        });
        for (name, value) in all.into_iter().filter(|(name, _)| !FOR_FITTING.contains(&name.as_str())) {
            let current = stage.params().into_iter().find(|(known, _)| names::same(known, &name));
            match (current, value.as_str().filter(|_| name != "pattern")) {
                (None, _) => {}
                // To Spark an empty name means no such column. An output that we always have gets a hidden name.
                (Some((_, Value::String(_))), Some("")) => stage.set_param(
                    &name,
                    &format!("_{name}_{}", self.metadata["uid"].as_str().unwrap_or_default()).into(),
                )?,
                (_, Some("")) => {}
                _ => stage.set_param(&name, &value)?,
            }
        }
        stage.check().map(|()| stage)
    }

    pub fn fixed<T: Transformer + Default>(&self) -> Loaded {
        Ok(Arc::new(self.params::<T>()?))
    }

    pub fn fitted<E: Learned>(&self, state: E::State) -> Loaded {
        Ok(Arc::new(Fitted::<E>::checked(self.params()?, state)?))
    }
}

/// Declares the row of a stage's data, with Spark's names in Rust's spelling, and reads it.
macro_rules! data {
    ($saved:expr => $($field:ident: $type:ty),+) => {
        #[derive(serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Data {
            $($field: $type),+
        }
        let Data { $($field),+ } = $saved.data()?;
    };
}

pub(super) use data;
