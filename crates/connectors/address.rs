//! A database's URL, with a table's name after `#`.

use std::path::{Path, PathBuf};

use tindra_model::{Error, Result, storage};

/// It has no `Debug`, since it holds the password.
#[derive(Clone)]
pub struct Address {
    /// Without the table.
    pub url: String,
    pub table: Option<String>,
    path: PathBuf,
}

impl Address {
    pub fn new(path: &Path) -> Self {
        let text = path.to_string_lossy();
        let (url, table) = text.split_once('#').unwrap_or((&text, ""));
        Self { url: url.into(), table: (!table.is_empty()).then(|| table.into()), path: path.into() }
    }

    pub fn table(&self) -> Result<&str> {
        if !self.url.split_once("://").unwrap_or_default().1.contains(['/', '@'])
            && self.table.as_ref().is_some_and(|rest| rest.contains('@'))
        {
            return Err(Error::parameter("the URL has a # before its host; in a password, write it as %23"));
        }
        self.table
            .as_deref()
            .ok_or_else(|| Error::parameter("the URL names no table; end it in # and the table's name"))
    }

    /// Without the password.
    pub fn shown(&self) -> String {
        storage::shown(&self.path)
    }
}

/// A driver's own message might quote the password.
#[cfg(any(feature = "postgres", feature = "mysql", feature = "mongodb"))]
pub fn malformed() -> Error {
    Error::parameter(
        "the URL is malformed or has an unknown parameter; write scheme://user:password@host:port/database#table, \
         with any of @ : / ? # % in the password as %40 %3A %2F %3F %23 %25",
    )
}

/// Removes a parameter that the driver does not know from a URL, and returns its value.
#[cfg(any(feature = "postgres", feature = "mysql"))]
pub fn take_parameter(url: &mut String, name: &str) -> Option<String> {
    let (base, query) = url.split_once('?')?;
    let is_it = |pair: &&str| pair.split('=').next().is_some_and(|key| key.eq_ignore_ascii_case(name));
    let (found, others): (Vec<&str>, Vec<&str>) = query.split('&').partition(is_it);
    let value = percent_encoding::percent_decode_str(found.last()?.split_once('=')?.1).decode_utf8_lossy().into_owned();
    *url = if others.is_empty() { base.into() } else { format!("{base}?{}", others.join("&")) };
    Some(value)
}
