"""Jobs on 4 GB of data with `--memory-limit 512MB`: each must give the result of a run without a limit, in under 1 GB.

Usage: python benches/peers/memory.py [JOB]...
"""

import hashlib
import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from harness import INPUTS, binaries, made, run
from pyarrow import parquet

GROUPS, GROUP_ROWS, FEATURES = 200, 125_000, [f"x{j}" for j in range(16)]
ALL = ["id", "key", "label", "y", *FEATURES]
QUERIES = {
    "sort": "SELECT * FROM t ORDER BY key, id",
    "join": f"SELECT a.id, {', '.join(f'a.{x} + b.{x} AS {x}' for x in FEATURES)} FROM t a JOIN t b ON a.key = b.id",
    "group-by": f"SELECT key, count(*) AS n, {', '.join(f'max({x}) AS {x}' for x in FEATURES)} FROM t GROUP BY key",
}
LEARNERS = {
    "linear": {"type": "LinearRegression", "params": {"label_col": "y"}},
    "kmeans": {"type": "KMeans", "params": {"k": 8, "max_iter": 5}},
    "forest": {"type": "RandomForestClassifier", "params": {"num_trees": 10, "max_depth": 6}},
}


def write_rows(path: Path) -> None:
    """25 million rows of 20 columns of 8 bytes, which do not compress."""
    rng = np.random.default_rng(1)
    schema = pa.schema((name, pa.int64() if name in ALL[:3] else pa.float64()) for name in ALL)
    with parquet.ParquetWriter(path, schema, compression="none", use_dictionary=False) as writer:
        for group in range(GROUPS):
            x = rng.normal(size=(len(FEATURES), GROUP_ROWS))
            y = x[0] + x[1] * x[2] + rng.normal(size=GROUP_ROWS)
            ids, keys = np.arange(GROUP_ROWS) + group * GROUP_ROWS, rng.integers(GROUPS * GROUP_ROWS, size=GROUP_ROWS)
            writer.write(pa.table([ids, keys, (y > 0).astype(np.int64), y, *x], schema=schema))


def digest(job: str, path: Path) -> object:
    """What must be equal between runs: a model's bytes, or the rows, in order only if they were sorted."""
    if job in LEARNERS:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    rows = pl.scan_ipc(path).with_row_index() if job == "sort" else pl.scan_ipc(path)
    return rows.select(pl.len(), pl.struct(pl.all()).hash().sum().alias("hash")).collect(engine="streaming").row(0)


def main() -> None:
    """Prints a table of the chosen jobs, or of all, and fails if one misses."""
    data, out, spec, passed = made("4gb.parquet", write_rows), INPUTS / "result.arrow", INPUTS / "spec.json", True
    print("| Job | Seconds without a limit | Peak MB | Seconds in 512 MB | Peak MB | Same result |")
    print("|---|---|---|---|---|---|")
    for job in sys.argv[1:] or [*QUERIES, *LEARNERS]:
        if job in LEARNERS:
            assembler = {"type": "VectorAssembler", "params": {"input_cols": FEATURES}}
            spec.write_text(json.dumps({"stages": [assembler, LEARNERS[job]]}))
        command = (
            ["fit", str(spec), "--data", str(data)]
            if job in LEARNERS
            else ["sql", QUERIES[job], "--table", f"t={data}"]
        )
        runs, digests = [], []
        for limit in [[], ["--memory-limit", "512MB"]]:
            out.unlink(missing_ok=True)
            runs.append(run([binaries()["tindra"], *command, "--out", out, *limit]))
            digests.append(digest(job, out))
        out.unlink()
        figures = " | ".join(f"{each.seconds:.1f} | {each.peak_bytes / 1e6:.0f}" for each in runs)
        print(f"| {job} | {figures} | {'yes' if digests[0] == digests[1] else 'NO'} |", flush=True)
        passed &= digests[0] == digests[1] and runs[1].peak_bytes < 1e9
    sys.exit(not passed)


if __name__ == "__main__":
    main()
