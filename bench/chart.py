"""Draw fit times from the benchmark's JSON: python -m bench.chart results.json chart.png"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bench.contender import OURS

COLOURS = ("#d1495b", "#30638e", "#6c9bc0", "#8d99ae", "#c3c9d4", "#555b66")


def _best_seconds(comparison: dict[str, Any]) -> dict[str, float]:
    """Of each library, in its quickest mode."""
    best: dict[str, float] = {}
    for name, runs in comparison["runs"].items():
        library = name.removesuffix("-quantized")
        best[library] = min(best.get(library, np.inf), *(run["fit_seconds"] for run in runs))
    return best


def draw(results: dict[str, Any]) -> Figure:
    threads = max(results["threads"])
    cases = [each for each in results["comparisons"] if each["threads"] == threads]
    seconds = [_best_seconds(each) for each in cases]
    figure = Figure(figsize=(8, 2.8), dpi=110, layout="constrained")
    axes, width = figure.subplots(), 0.8 / len(seconds[0])
    for place, (library, colour) in enumerate(zip(seconds[0], COLOURS, strict=False)):
        ratios = [each.get(library, np.nan) / each[OURS] for each in seconds]
        places = np.arange(len(cases)) + (place + 0.5) * width - 0.4
        bars = axes.bar(places, ratios, width, label=library, color=colour)
        axes.bar_label(bars, fmt="%.1f", fontsize=7)
    labels = [
        f"{case['case']}\n{own[OURS]:.2f} s" for case, own in zip(cases, seconds, strict=True)
    ]
    axes.set_xticks(range(len(cases)), labels, fontsize=8)
    axes.set_ylabel(f"Fit time over {OURS}'")
    axes.set_title(f"100 rounds of 31 leaves on {threads} threads; lower is faster", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(seconds[0]), frameon=False, fontsize=8)
    return figure


if __name__ == "__main__":
    draw(json.loads(Path(sys.argv[1]).read_text())).savefig(sys.argv[2])
