//! Values as bytes for another machine of the same build.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tindra_model::{Error, ErrorKind, Result};

fn failed<T: ?Sized>(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Query, format!("{} cannot travel: {cause}", std::any::type_name::<T>()))
}

pub(crate) fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(value).map_err(failed::<T>)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(failed::<T>)
}

/// For `#[serde(with)]`.
pub(crate) mod schema {
    use arrow::datatypes::SchemaRef;
    use arrow::ipc::reader::StreamReader;
    use arrow::ipc::writer::StreamWriter;
    use serde::{Deserialize, Deserializer, Serializer, de, ser};
    use serde_bytes::ByteBuf;

    pub fn serialize<S: Serializer>(schema: &SchemaRef, serializer: S) -> Result<S::Ok, S::Error> {
        let bytes = StreamWriter::try_new(vec![], schema).and_then(StreamWriter::into_inner);
        serializer.serialize_bytes(&bytes.map_err(ser::Error::custom)?)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SchemaRef, D::Error> {
        let bytes = ByteBuf::deserialize(deserializer)?;
        Ok(StreamReader::try_new(bytes.as_slice(), None).map_err(de::Error::custom)?.schema())
    }
}
