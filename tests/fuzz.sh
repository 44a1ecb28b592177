#!/usr/bin/env bash
# Runs each fuzzing test for some seconds with new seeds, in at most 4 GB. Usage: tests/fuzz.sh [SECONDS]
set -euo pipefail
cd "$(dirname "$0")/.."
tests=$(cargo test --all-features --test tindra --no-run 2>&1 | sed -n 's/.*Executable.*(\(.*\))/\1/p')
ulimit -d 4000000
TINDRA_FUZZ_SECONDS="${1:-60}" "$tests" fuzz::
