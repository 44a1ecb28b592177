#!/usr/bin/env bash
# Installs the last commit in three ways from outside the checkout, runs the README's job with each, and builds each
# feature alone. The builds are not optimised. Usage: tests/install.sh [git] [crates] [project] [features]
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/tindra/target}"
export CARGO_PROFILE_DEV_DEBUG=false
cd "$work"
git clone --quiet "$checkout" clone
cp -r clone/data clone/models .

run_commands() {
    "$1" fit models/penguin-species.toml --data data/penguins.csv --out species.tindra --test-share 0.2 --report fit.html
    "$1" predict species.tindra --data data/penguins.csv --select species,predicted_species --rows 3
    "$1" graph pagerank --edges data/les_miserables.csv --rows 3
    # A default build refuses what it lacks, and names the feature.
    mkdir -p table/_delta_log
    { ! "$1" describe table 2>&1; } | grep "feature delta"
    { ! "$1" describe postgres://127.0.0.1/shop#orders 2>&1; } | grep "feature postgres"
    { ! "$1" stream --data data 2>&1; } | grep "features stream"
}

check_git() {
    cargo install --debug --locked --git "file://$work/clone" --root from-git tindra-cli
    run_commands from-git/bin/tindra
}

check_crates() {
    (cd clone && cargo package --workspace --locked --no-verify)
    local version patches=()
    version=$(cd clone && cargo pkgid tindra | sed 's/.*[#@]//')
    mkdir crates
    for archive in "$CARGO_TARGET_DIR"/package/tindra*-"$version".crate; do
        tar --extract --file "$archive" --directory crates --touch
        name=$(basename "$archive" "-$version.crate")
        patches+=(--config "patch.crates-io.$name.path='$work/crates/$name-$version'")
    done
    # These stand in for the registry, in which the crates would find each other.
    cargo build --manifest-path "crates/tindra-cli-$version/Cargo.toml" "${patches[@]}"
    run_commands "$CARGO_TARGET_DIR/debug/tindra"
}

check_project() {
    cargo new --quiet --vcs none project
    echo "tindra = { git = \"file://$work/clone\" }" >>project/Cargo.toml
    awk '/^```$/ && inside { exit } inside; /^```rust/ { inside = 1 }' clone/README.md >project/src/main.rs
    cargo run --manifest-path project/Cargo.toml
}

check_features() {
    for feature in cluster delta kafka mongodb mysql postgres s3 sqlite stream; do
        (cd clone && cargo clippy --locked --package tindra-cli --features "$feature" -- -D warnings)
    done
    for feature in linfa petgraph; do
        (cd clone && cargo clippy --locked --package tindra --features "$feature" -- -D warnings)
    done
}

for part in ${*:-git crates project features}; do
    "check_$part"
    echo "install: $part works"
done
