"""Times a scheduler and one-thread executors on this machine, beside Spark; `docs/cluster.md` has the figures.

Usage: python benches/yardstick/cluster.py --product target/release/tindra --timed TIMED [--spark] [WORKLOAD]...
"""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, gettempdir
from threading import Timer

import inputs
from product import arguments
from run import measure
from workloads import WORKLOADS

BESIDE_SPARK = ["forest", "kmeans-1000", "pagerank"]
OTHERS = ["linear", "logistic", "boosting", "components", "bfs", "sssp", "triangles"]
COUNTERS = ("tasks", "received", "sent")


@dataclass
class Farm:
    """Running processes, and the folder of their files."""

    binary: str
    url: str
    scheduler: subprocess.Popen[str]
    executors: list[subprocess.Popen[str]]
    files: Path

    def counters(self) -> list[int]:
        """Summed over the executors, which report once a second."""
        time.sleep(1.2)
        status = json.loads(
            subprocess.check_output([self.binary, "cluster", "status", "--json", "--cluster", self.url])
        )
        return [sum(executor["load"][counter] for executor in status["executors"]) for counter in COUNTERS]

    def footprint(self) -> str:
        """The scheduler's memory, and the files of all processes."""
        pages = int(Path(f"/proc/{self.scheduler.pid}/statm").read_text().split()[1])
        return f"{pages * os.sysconf('SC_PAGESIZE') / 1e6:.0f} MB, {len(list(self.files.rglob('*')))} files and folders"


@contextmanager
def farm(binary: str, executors: int) -> Iterator[Farm]:
    with ExitStack() as stack:
        files = stack.enter_context(TemporaryDirectory())

        def serve(*words: str) -> tuple[subprocess.Popen[str], str]:
            command, environment = [binary, "cluster", *words], {**os.environ, "TMPDIR": files}
            process = stack.enter_context(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True))
            stack.callback(process.terminate)
            assert process.stdout
            return process, process.stdout.readline().split()[-1]

        scheduler, url = serve("scheduler", "--bind", "127.0.0.1:0")
        joined = [serve("executor", "--threads", "1", "--cluster", url)[0] for _ in range(executors)]
        yield Farm(binary, url, scheduler, joined, Path(files))


def job(cluster: Farm, name: str, folder: Path, kill_after: float | None = None) -> tuple[float, bytes]:
    """The seconds of a whole driver, and the file that it writes."""
    with TemporaryDirectory() as scratch:
        command = [cluster.binary, *arguments(name, folder, Path(scratch)), "--cluster", cluster.url]
        if kill_after:
            Timer(kill_after, cluster.executors[0].kill).start()
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        output = Path(scratch, "model" if WORKLOADS[name].stages else "out.parquet")
        return time.perf_counter() - start, output.read_bytes()


def row(binary: str, name: str, folder: Path, runs: int, with_spark: bool) -> str:
    with farm(binary, 1) as cluster:
        alone = [job(cluster, name, folder) for _ in range(runs)]
    with farm(binary, 2) as cluster:
        paired = [job(cluster, name, folder) for _ in range(runs)]
        one, two = (median(seconds for seconds, _ in jobs) for jobs in (alone, paired))
        tasks, received, sent = cluster.counters()
        killed = [job(cluster, name, folder, two / 2)] if name in BESIDE_SPARK else []
    assert len({output for _, output in alone + paired + killed}) == 1, f"the results of {name} differ"
    cells = [f"`{name}`", f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}x"]
    cells += [f"{tasks / runs:.0f}", f"{received / tasks / 1e3:,.0f}", f"{sent / tasks / 1e3:,.0f}"]
    cells += [f"{seconds - two:.1f}" for seconds, _ in killed]
    if with_spark and killed:
        spark = measure("spark_peer", "spark", name, folder, 1)["whole"]
        cells += [f"{spark:.0f}", f"{spark / two:.0f}x"]
    return f"| {' | '.join(cells)} |"


def empty_passes(binary: str, timed: str) -> None:
    with farm(binary, 2) as cluster:
        for count in (1000, 10_000):
            typical, longest = map(float, subprocess.check_output([timed, "--passes", cluster.url, str(count)]).split())
            times = f"median {1e3 * typical:.1f} ms, longest {1e3 * longest:.0f} ms"
            print(f"{count} passes: {times}; {cluster.counters()[0]} tasks so far; {cluster.footprint()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=BESIDE_SPARK + OTHERS)
    parser.add_argument("--product", required=True, help="path of the release binary, with the feature `cluster`")
    parser.add_argument("--timed", help="path of the benchmark `timed`, of the same build, to time empty passes")
    parser.add_argument("--spark", action="store_true", help="also time Spark (slow)")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--data", type=Path, default=Path(gettempdir(), "yardstick"))
    args = parser.parse_args()
    if args.timed:
        empty_passes(args.product, args.timed)
    print(
        "| Workload | One executor | Two | Gain | Tasks | kB to a task | kB from it | Lost to a kill | Spark | Lead |"
    )
    for name in args.workloads:
        folder = inputs.prepare(WORKLOADS[name].maker, args.data, 1, 1.0)
        print(row(args.product, name, folder, args.runs, args.spark), flush=True)


if __name__ == "__main__":
    main()
