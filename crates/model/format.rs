//! The saved model file. `docs/model-format.md` is its specification.

use std::io::Write;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::param::{ParamMap, Params, configure};
use crate::{Error, ErrorKind, Result, atomic, storage};

/// The version that this release writes, and the newest that it reads.
pub const VERSION: u32 = 1;

const MAGIC: &[u8; 8] = b"TINDRAML";
/// Magic, version, checksum and length.
const HEADER_BYTES: usize = 24;
/// The deepest nesting of lists and maps; a stage inside another takes two levels.
const MAX_DEPTH: usize = 128;

/// A Delta table, as it was when it was read.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TableVersion {
    /// Its path or URL.
    pub table: String,
    /// The version, which the option `version_as_of` reads again.
    pub version: u64,
}

/// A stage as it is saved.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedStage {
    /// The type name under which it is registered.
    #[serde(rename = "type")]
    pub type_name: String,
    /// Its parameters.
    pub params: ParamMap,
    /// What it learnt, as MessagePack; empty if nothing.
    #[serde(with = "serde_bytes")]
    state: Vec<u8>,
    /// The stages inside it.
    pub stages: Vec<SavedStage>,
    /// The tables that it learnt from.
    #[serde(default)]
    pub trained_on: Vec<TableVersion>,
}

impl SavedStage {
    /// The type and parameters of a stage.
    pub fn new(stage: &(impl Params + ?Sized)) -> Self {
        Self {
            type_name: stage.type_name().into(),
            params: stage.params(),
            state: vec![],
            stages: vec![],
            trained_on: vec![],
        }
    }

    /// Adds what the stage learnt.
    pub fn with_state(self, state: &impl Serialize) -> Result<Self> {
        Ok(Self { state: encode(state)?, ..self })
    }

    /// What the stage learnt.
    pub fn state<T: DeserializeOwned>(&self) -> Result<T> {
        decode(&self.state).map_err(|error| error.context(&self.type_name))
    }

    /// The parameters, checked.
    pub fn params<P: Params + Default>(&self) -> Result<P> {
        let stage = configure(P::default(), &self.params).and_then(|stage| stage.check().map(|()| stage));
        stage.map_err(|error| Error::new(ErrorKind::Format, format!("{error} (was it saved by a newer Tindra?)")))
    }

    /// Writes a model file atomically. It replaces an earlier model, but no other kind of file.
    pub fn write(&self, path: &Path) -> Result<()> {
        check_destination(path)?;
        let body = encode(self)?;
        decode::<serde::de::IgnoredAny>(&body)
            .map_err(|_| Error::file(path, "the stages are nested too deeply to save"))?;
        let checksum = crc32fast::hash(&body);
        let header =
            [MAGIC.as_slice(), &VERSION.to_le_bytes(), &checksum.to_le_bytes(), &(body.len() as u64).to_le_bytes()];
        atomic::write_file(path, |file| {
            file.write_all(&header.concat())
                .and_then(|()| file.write_all(&body))
                .map_err(|cause| Error::file(path, cause))
        })
    }

    /// Reads a model file.
    pub fn read(path: &Path) -> Result<Self> {
        let refused = |why: String| Error::new(ErrorKind::Format, format!("{}: {why}", path.display()));
        let damaged =
            |why: &str| refused(format!("the model file is damaged ({why}); restore it or save the model again"));
        let header = storage::read(path, HEADER_BYTES as u64)?;
        if !header.starts_with(MAGIC) {
            return Err(refused("this is not a Tindra model; give the file that `save` or `tindra fit` wrote".into()));
        }
        if header.len() < HEADER_BYTES {
            return Err(damaged("it is cut short"));
        }
        let number = |bytes: &[u8]| bytes.iter().rev().fold(0u64, |number, &byte| number << 8 | u64::from(byte));
        let (version, checksum, length) = (number(&header[8..12]), number(&header[12..16]), number(&header[16..]));
        if version > VERSION.into() {
            return Err(refused(format!(
                "the model has format version {version}, but this Tindra reads up to version {VERSION}; upgrade Tindra"
            )));
        }
        let file = storage::read(path, u64::MAX)?;
        let body = file.get(HEADER_BYTES..).unwrap_or_default();
        if body.len() as u64 != length {
            return Err(damaged(&format!("it should have {length} bytes after its header, but has {}", body.len())));
        }
        if version == 0 || u64::from(crc32fast::hash(body)) != checksum {
            return Err(damaged("its checksum does not match"));
        }
        decode(body).map_err(|error| error.context(path.display()))
    }
}

/// Fails if saving a model at `path` would replace something that is not a model.
pub fn check_destination(path: &Path) -> Result<()> {
    let is_model_or_empty = || storage::read(path, MAGIC.len() as u64).map(|start| start.is_empty() || start == MAGIC);
    if storage::is_folder(path)? || storage::is_file(path)? && !is_model_or_empty()? {
        return Err(Error::file(path, "this exists and is not a Tindra model; remove it or choose another path"));
    }
    Ok(())
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(value)
        .map_err(|cause| Error::new(ErrorKind::Format, format!("cannot encode the model: {cause}")))
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
    reader.set_max_depth(MAX_DEPTH);
    T::deserialize(&mut reader)
        .map_err(|cause| Error::new(ErrorKind::Format, format!("the saved model is damaged ({cause}); save it again")))
}
