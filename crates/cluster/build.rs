//! Digests the sources of the crates beside this one, so that two checkouts of one version can be told apart. A crate
//! from a registry has none beside it, and its version says all.

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let mut digest = crc32fast::Hasher::new();
    println!("cargo::rerun-if-changed=build.rs");
    for folder in ["kernels", "model", "core", "ml", "graph", "cluster"].map(|name| format!("../{name}")) {
        if std::path::Path::new(&folder).is_dir() {
            println!("cargo::rerun-if-changed={folder}");
            for file in glob::glob(&format!("{folder}/**/*.rs"))? {
                digest.update(&std::fs::read(file?)?);
            }
        }
    }
    println!("cargo::rustc-env=TINDRA_SOURCES={:08x}", digest.finalize());
    Ok(())
}
