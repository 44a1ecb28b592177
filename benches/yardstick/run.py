"""Times the command line beside its peers on the same files; `docs/performance.md` has the method.

Usage: python benches/yardstick/run.py --product target/release/tindra [WORKLOAD]...
"""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import gettempdir

import inputs
from chart import draw
from workloads import MUST, WORKLOADS, Clock, as_good

Row = dict[str, float]
PHASES = ("read", "build", "fit", "run", "predict", "whole")


def _once(module: str, who: str, name: str, folder: Path) -> Row:
    clock = Clock()
    values = import_module(module).run(who, name, folder, clock)
    clock.setdefault("whole", sum(seconds for phase, seconds in clock.items() if phase != "predict"))
    return {**clock, "quality": WORKLOADS[name].score(values, folder)}


def measure(module: str, who: str, name: str, folder: Path, runs: int) -> Row:
    """Medians over `runs` runs, each in a fresh process."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = [pool.submit(_once, module, who, name, folder).result() for _ in range(runs)]
    return {key: median(row[key] for row in rows) for key in rows[0]}


def peers_of(name: str, spark: bool) -> list[tuple[str, str]]:
    workload = WORKLOADS[name]
    if workload.stages:
        peers = [("ml_peers", peer) for peer in import_module("ml_peers").LEARNERS[name][0]]
    else:
        peers = [("graph_peers", peer) for peer in import_module("graph_peers").PEERS[workload.graph_command[0]]]
    if spark and (workload.stages or name in import_module("spark_peer").GRAPH_WORKLOADS):
        peers.append(("spark_peer", "spark"))
    return peers


def show(name: str, who: str, row: Row) -> None:
    times = "  ".join(f"{phase} {row[phase]:.3f}" for phase in PHASES if phase in row)
    print(f"{name:17}{who:11}{times}  quality {row['quality']:.7g}", flush=True)


def shortfalls(name: str, ours: Row, peers: list[Row], leads: dict[str, Row]) -> list[str]:
    """Prints and records the lead over the fastest peer in each phase, and returns what misses its target."""
    phases = [phase for phase in ("fit", "run", "predict", "whole") if phase in peers[0]]
    lead = leads[name] = {phase: min(row[phase] for row in peers) / ours[phase] for phase in phases}
    print(f"{name:17}{'lead':11}" + "  ".join(f"{phase} {ratio:.2f}x" for phase, ratio in lead.items()))
    short = [f"{name} {phase} {lead[phase]:.2f}x < {must}x" for phase, must in MUST[name].items() if lead[phase] < must]
    fastest = min(peers, key=lambda row: row["whole"])
    return short if as_good(name, ours["quality"], fastest["quality"]) else [f"{name} quality", *short]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(MUST), help=", ".join(MUST))
    parser.add_argument("--product", help="path of the release binary")
    parser.add_argument("--peers", type=lambda text: text.split(","), help="only these, comma-separated")
    parser.add_argument("--spark", action="store_true", help="also time Spark (slow)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows or edges")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--data", type=Path, default=Path(gettempdir(), "yardstick"))
    parser.add_argument("--chart", type=Path, help="draw the leads into this SVG file")
    args = parser.parse_args()
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # would hold the peers to an older BLAS kernel
        os.environ.pop(variable, None)

    short: list[str] = []
    leads: dict[str, Row] = {}
    for name in args.workloads:
        folder = inputs.prepare(WORKLOADS[name].maker, args.data, args.seed, args.scale)
        rows = []
        for module, peer in peers_of(name, args.spark):
            if args.peers is None or peer in args.peers:
                rows.append(measure(module, peer, name, folder, 1 if peer == "spark" else args.runs))
                show(name, peer, rows[-1])
        if args.product:
            ours = measure("product", args.product, name, folder, args.runs)
            show(name, "product", ours)
            short += shortfalls(name, ours, rows, leads) if rows else [f"{name} had no peer"]
    if args.chart:
        draw(leads, args.chart)
    if args.product:
        print("short: " + "; ".join(short) if short else "every must holds")
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main())
