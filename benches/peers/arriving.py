"""Streams beside batches, the latency of a continuous query, and a PostgreSQL read beside Polars with ConnectorX.

Usage: python benches/peers/arriving.py [POSTGRES_URL]

The database gets a table `tindra_benchmark`. Without a URL that part is left out.
"""

import json
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import Command, binaries, made, reported, run
from stages import ASSEMBLE, X, stage
from widths import table

FILES, FILE_ROWS, MESSAGES, TABLE_ROWS = 50, 100_000, 2000, 5_000_000


def write_files(suffix: str, folder: Path) -> None:
    """The same rows under many names."""
    folder.mkdir()
    rows, first = table(FILE_ROWS, len(X)).select(*X, "label"), folder / f"00.{suffix}"
    rows.write_csv(first, float_precision=5) if suffix == "csv" else rows.write_parquet(first, compression="snappy")
    for index in range(1, FILES):
        shutil.copy(first, folder / f"{index:02}.{suffix}")


def throughput(model: Path, data: Path, scratch: Path) -> None:
    """Prints the rows for one model and one folder. Each time is the fastest of three whole processes."""

    def best(command: str, *flags: str | Path) -> float:
        shared: Command = [binaries()["tindra"], command, model, "--data", data, "--select", "label,prediction"]
        seconds = []
        for _ in range(3):
            shutil.rmtree(scratch, ignore_errors=True)
            seconds.append(run([*shared, "--out", f"{scratch}/out.parquet/", *flags]).seconds)
        return min(seconds)

    batch, schema = best("predict"), ", ".join([*(f"{name} DOUBLE" for name in X), "label BIGINT"])
    flags = ["--checkpoint", f"{scratch}/checkpoint", "--trigger", "available-now", "--schema", schema]
    streams = [best("stream", *flags, *limit) for limit in ([], ["--max-per-batch", "4"], ["--max-per-batch", "1"])]
    shares = " | ".join(f"{batch / seconds:.0%}" for seconds in streams)
    print(f"| {model.stem}, {data.suffix[1:]} | {FILES * FILE_ROWS / batch / 1e6:.1f} | {shares} |", flush=True)


def latency(model: Path, checkpoint: Path) -> None:
    """From sending a record on a socket until its score has been printed, one record at a time."""
    record = json.dumps(dict.fromkeys(X, 0.5)).encode() + b"\n"
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = ["--data", f"tcp://127.0.0.1:{server.getsockname()[1]}", "--format", "jsonl"]
        schema = ["--schema", ", ".join(f"{name} DOUBLE" for name in X), "--select", "prediction"]
        command: Command = [binaries()["tindra"], "stream", model, *source, *schema, "--trigger", "continuous"]
        with subprocess.Popen([*command, "--checkpoint", checkpoint], stdout=subprocess.PIPE) as query:
            assert query.stdout
            times = []
            with server.accept()[0] as sender:
                for _ in range(MESSAGES):
                    time.sleep(0.002)
                    start = time.perf_counter()
                    sender.sendall(record)
                    # A heading, and a table of one row.
                    for _ in range(6):
                        query.stdout.readline()
                    times.append(1000 * (time.perf_counter() - start))
    print(f"| {model.stem} | {statistics.median(times):.1f} | {statistics.quantiles(times, n=100)[98]:.1f} |")


def database(url: str) -> None:
    """Each time is the fastest of three reads."""

    def write_orders(path: Path) -> None:
        rng = np.random.default_rng(1)
        rows = pl.DataFrame({"id": np.arange(TABLE_ROWS), "customer": rng.integers(1_000_000, size=TABLE_ROWS)})
        rows.with_columns(
            price=rng.random(TABLE_ROWS) * 100,
            tax=(pl.col("customer") / 100).cast(pl.Decimal(12, 2)),
            city=pl.format("city {}", pl.col("customer") % 1000),
            paid=pl.col("customer") % 3 > 0,
            at=pl.from_epoch(pl.col("id") * 7 + 1_700_000_000).dt.replace_time_zone("UTC"),
        ).write_parquet(path)

    rows, name = made("arriving-orders.parquet", write_orders), f"{url}#tindra_benchmark"
    copy: Command = [binaries()["tindra"], "sql", "SELECT * FROM t", "--table", f"t={rows}", "--out", name]
    print(f"\nWriting the table took {run([*copy, '--mode', 'overwrite']).seconds:.1f} s.")
    print("\n| Connections | Polars with ConnectorX | Tindra | Lead |\n|---|---|---|---|")
    for parts in [1, 2]:
        options = {"partition_on": "id", "partition_num": parts} if parts > 1 else {}
        times = []
        for _ in range(3):
            start = time.perf_counter()
            assert len(pl.read_database_uri("SELECT * FROM tindra_benchmark", url, **options)) == TABLE_ROWS
            times.append(time.perf_counter() - start)
        ours, count = reported([binaries()["timed"], "--database", name, str(parts)], 3)
        assert count == TABLE_ROWS
        print(f"| {parts} | {min(times):.2f} | {ours:.2f} | {min(times) / ours:.1f}x |", flush=True)


def main() -> None:
    """Prints the tables."""
    folders = [made(f"arriving.{suffix}", partial(write_files, suffix)) for suffix in ["parquet", "csv"]]
    learners = {"logistic": stage("LogisticRegression"), "forest": stage("RandomForestClassifier", max_depth=10)}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        models, spec = [folder / f"{learner}.tindra" for learner in learners], folder / "spec.json"
        for model, learner in zip(models, learners.values(), strict=True):
            spec.write_text(json.dumps({"stages": [ASSEMBLE, learner]}))
            run([binaries()["tindra"], "fit", spec, "--data", folders[0] / "00.parquet", "--out", model])
        print(
            "| Job | Batch: million rows a second | Stream | 4 files a batch | 1 file a batch |\n|---|---|---|---|---|"
        )
        for model in models:
            for data in folders:
                throughput(model, data, folder / "scratch")
        print("\n| Model | Median ms | 99th percentile |\n|---|---|---|")
        for model in models:
            latency(model, folder / model.stem)
    for url in sys.argv[1:]:
        database(url)


if __name__ == "__main__":
    main()
