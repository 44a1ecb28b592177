//! Opens a model that Spark 3 or 4 has saved: a folder with JSON metadata and Parquet data for each stage.

mod algebra;
mod features;
mod folder;
mod learners;
mod trees;

use std::path::Path;
use std::sync::Arc;

use folder::Saved;
use tindra_core::Session;
use tindra_model::{Error, ErrorKind, Result, storage};

use crate::{PipelineModel, Transformer};

/// The deepest nesting of pipelines, which also ends a loop of links.
const MAX_DEPTH: usize = 32;

type Loaded = Result<Arc<dyn Transformer>>;

fn refusal(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Format, message)
}

fn damaged(what: &str) -> Error {
    refusal(format!("{what} does not fit the rest of the model; save it again"))
}

/// Adds the stages that a folder holds.
fn collect(session: &Session, folder: &Path, depth: usize, stages: &mut Vec<Arc<dyn Transformer>>) -> Result<()> {
    let saved = Saved::open(session, folder)?;
    if depth > MAX_DEPTH {
        return Err(Error::file(folder, format!("pipelines are nested more than {MAX_DEPTH} deep")));
    }
    match saved.class.as_str() {
        "PipelineModel" => {
            saved.stage_folders()?.iter().try_for_each(|stage| collect(session, stage, depth + 1, stages))
        }
        "CrossValidatorModel" | "TrainValidationSplitModel" => {
            collect(session, &folder.join("bestModel"), depth + 1, stages)
        }
        class => {
            let loaded = [features::load, learners::load, trees::load].into_iter().find_map(|load| load(&saved));
            let loaded = loaded
                .unwrap_or_else(|| Err(refusal("Tindra has no such fitted stage; save a PipelineModel without it")));
            stages.push(loaded.map_err(|error| error.context(format!("{}: Spark's {class}", folder.display())))?);
            Ok(())
        }
    }
}

pub(crate) fn load(folder: &Path) -> Result<PipelineModel> {
    if let Some(objects) = storage::objects(folder)? {
        let copy = tempfile::tempdir()?;
        for url in objects.list(folder).map_err(|cause| Error::file(folder, cause))? {
            let name = url.strip_prefix(folder).map_err(|cause| Error::file(&url, cause))?;
            storage::write(&copy.path().join(name), &storage::read(&url, u64::MAX)?)?;
        }
        return load(copy.path()).map_err(|error| error.context(folder.display()));
    }
    let mut stages = vec![];
    collect(&Session::builder().threads(1).build()?, folder, 0, &mut stages)?;
    Ok(PipelineModel::new(stages))
}
