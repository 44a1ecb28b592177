//! Tindra's access to data in other systems. Linking this crate is enough: each part makes itself known.

#[cfg(feature = "s3")]
mod s3;
