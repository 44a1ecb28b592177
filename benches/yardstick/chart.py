"""Draws the leads."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

PHASES = {"fit": "Computing alone", "run": "Computing alone", "whole": "File to result"}


def draw(leads: dict[str, dict[str, float]], path: Path) -> None:
    """Two bars for each workload, on a logarithmic axis that starts level with the fastest peer."""
    figure = Figure(figsize=(7, 0.9 + 0.36 * len(leads)), layout="constrained")
    axes = figure.subplots()
    for shift, label in zip((-0.2, 0.2), dict.fromkeys(PHASES.values()), strict=True):
        values = [next(lead[phase] for phase in lead if PHASES.get(phase) == label) for lead in leads.values()]
        bars = axes.barh([row + shift for row in range(len(leads))], [v - 1 for v in values], 0.4, left=1, label=label)
        axes.bar_label(bars, [f"{value:.1f}x" for value in values], padding=2, fontsize=8)
    axes.set(xscale="log", xlabel="The fastest peer's time over Tindra's", ylim=(len(leads) - 0.4, -0.6))
    axes.set_yticks(range(len(leads)), list(leads))
    axes.set_xticks([1, 2, 5, 10, 20, 50], ["1x", "2x", "5x", "10x", "20x", "50x"])
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tindra"}):
        figure.savefig(path, metadata={"Date": None})
