"""Draws the manual's pictures into docs/. HARDLOOP names the binary whose output they show."""

import argparse
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from hdrh.histogram import HdrHistogram
from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from measure import BENCHES, HARDLOOP, columns_of, output_of

DOCS = BENCHES.absolute().parent / "docs"
BLUE, ORANGE = "#0072b2", "#d55e00"
STYLE = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "grid.color": "0.9",
    "path.simplify_threshold": 0.5,
    # Text stays text, and the same data give the same file.
    "svg.fonttype": "none",
    "svg.hashsalt": "hardloop",
}
# A row of the performance page that compares a time with a peer's.
COMPARISON = re.compile(
    r"^\| (?P<case>[^|]+) \| [\d.,]+ [nµ]s \| (?P<peer>[^|]+) \| [\d.,]+ [nµ]s "
    r"\| (?P<ratio>[\d.]+) \| (?:(?P<low>[\d.]+)–(?P<high>[\d.]+) \(\d+\)|one run) \|$",
    re.M,
)


def estimate() -> Figure:
    """The quarter car's estimates over the bump, and their errors, in their ±3σ bands."""
    quantities = [
        ("tyre_force", "estimate.tyre.force.sigma", "tyre force (kN)", 1e-3),
        ("body_velocity", "estimate.body.velocity.z.sigma", "body velocity (m/s)", 1.0),
    ]
    run = columns_of("quarter-car", "2s", *(f"--signal={sigma}" for _, sigma, _, _ in quantities))
    run = run[run["t"] >= 0.9]
    figure = Figure(figsize=(8, 4.4))
    grid = figure.subplots(2, 2, sharex=True, height_ratios=[2, 1], squeeze=False)
    for (above, below), (name, sigma, label, scale) in zip(grid.T, quantities, strict=True):
        truth, estimated = scale * run[name], scale * run[f"{name}_est"]
        band = 3 * scale * run[sigma]
        for axes, line in ((above, estimated), (below, 0 * band)):
            # Every fourth point is enough for a band, and keeps the file small.
            low, high = (line - band)[::4], (line + band)[::4]
            axes.fill_between(run["t"][::4], low, high, color=BLUE, alpha=0.25, lw=0, label="±3σ")
        above.plot(run["t"], estimated, color=BLUE, lw=0.8, label="estimate")
        above.plot(run["t"], truth, color="black", lw=1, ls="--", label="truth")
        above.set(ylabel=label)
        below.plot(run["t"], estimated - truth, color=BLUE, lw=0.6)
        below.set(xlabel="time (s)", ylabel="estimate − truth")
    grid[0, 0].legend()
    return figure


def wake_latencies(*options: str) -> Iterator[tuple[int, int]]:
    """Each latency in nanoseconds that a real-time run met, and how often."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "run.hlog"
        output_of(HARDLOOP, "run", "quarter-car", "--for=30s", *options, "--hdr-log", log)
        (encoded,) = re.findall(r"^Tag=wake_latency_ns,.*,(.*)$", log.read_text(), re.M)
    for item in HdrHistogram.decode(encoded).get_recorded_iterator():
        yield item.value_iterated_to, item.count_at_value_iterated_to


def latency() -> Figure:
    """Histograms of the wake-up latency, with and without spinning."""
    figure = Figure(figsize=(8, 3))
    axes = figure.subplots()
    for label, colour, options in (
        ("default spin", BLUE, []),
        ("sleeping only (realtime.spin=0us)", ORANGE, ["--set=realtime.spin=0us"]),
    ):
        nanoseconds, counts = np.transpose(list(wake_latencies(*options)))
        # Six bins in each decade, from 1 ns.
        edges = 10 ** (np.arange(np.ceil(6 * np.log10(nanoseconds.max())) + 1) / 6)
        heights, _ = np.histogram(nanoseconds.clip(min=1), edges, weights=counts)
        axes.stairs(heights, edges / 1e9, fill=True, color=colour, alpha=0.6, label=label)
    axes.set(xscale="log", yscale="log", xlabel="wake-up latency", ylabel="steps")
    axes.xaxis.set_major_formatter(EngFormatter("s"))
    axes.set_ylim(bottom=0.5)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def ratios() -> Figure:
    """Every time on the performance page that has a peer, as a ratio with its spread."""
    rows = list(COMPARISON.finditer((DOCS / "performance.md").read_text().replace("`", "")))
    figure = Figure(figsize=(8, 0.6 + 0.2 * len(rows)))
    axes = figure.subplots()
    for place, row in enumerate(rows):
        ratio = float(row["ratio"])
        colour = BLUE if ratio < 1 else ORANGE
        spread = [float(row[end] or ratio) for end in ("low", "high")]
        axes.plot(spread, [place, place], color=colour, lw=5, alpha=0.4, solid_capstyle="butt")
        axes.plot(ratio, place, "o", color=colour, ms=4)
    axes.axvline(1, color="black", lw=0.8)
    axes.set(xscale="log", xlabel="hardloop's time / peer's time", ylim=(len(rows), -1))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(range(len(rows)), [row["case"] for row in rows])
    peers = axes.secondary_yaxis("right")
    peers.set_yticks(range(len(rows)), [row["peer"] for row in rows], color="0.35")
    return figure


def main() -> None:
    pictures = {draw.__name__: draw for draw in (estimate, latency, ratios)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PICTURE", help=", ".join(pictures))
    names = parser.parse_args().names or list(pictures)
    if unknown := set(names) - set(pictures):
        parser.error(f"no picture {', '.join(sorted(unknown))}; there are {', '.join(pictures)}")
    style.use(STYLE)
    for name in names:
        metadata = {"Creator": None, "Date": None}
        pictures[name]().savefig(DOCS / f"{name}.svg", metadata=metadata)


if __name__ == "__main__":
    main()
