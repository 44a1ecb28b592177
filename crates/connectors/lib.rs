//! Tindra's access to data in other systems. Linking this crate is enough: each part makes itself known.

#[cfg(feature = "delta")]
pub mod delta;

#[cfg(any(feature = "sql", feature = "mongodb"))]
mod address;
#[cfg(any(feature = "sql", feature = "mongodb"))]
mod driver;
#[cfg(any(feature = "delta", feature = "sql", feature = "mongodb"))]
mod filter;
#[cfg(any(feature = "delta", feature = "sql"))]
mod fit;
#[cfg(feature = "mongodb")]
mod mongodb;
#[cfg(any(feature = "delta", feature = "s3"))]
mod runtime;
#[cfg(feature = "s3")]
mod s3;
#[cfg(feature = "sql")]
mod sql;
