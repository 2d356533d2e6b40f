"""How late the loop starts a step, against cyclictest on the same core at the same priority."""

import os
import re
from collections.abc import Iterator
from statistics import median

import numpy as np
from measure import Row, interleaved, output_of, ratio_under, report_of

CPU = max(os.sched_getaffinity(0))
PRIORITY = 80
PERIODS = 4000
ROUNDS = 5
PERCENTILES = {"p50": 50, "p90": 90, "p99": 99}


def cyclictest_ns() -> dict[str, float]:
    options = f"--mlockall --priority={PRIORITY} --affinity={CPU} --interval=1000 --loops={PERIODS}"
    log = output_of("cyclictest", *options.split(), "--threads=1", "--nsecs", "--verbose")
    samples = [int(ns) for ns in re.findall(r"^ *0: *\d+: *(\d+)$", log, re.M)]
    if len(samples) < 0.9 * PERIODS:
        raise RuntimeError(f"cyclictest printed {len(samples)} of {PERIODS} samples")
    return {key: float(np.percentile(samples, rank)) for key, rank in PERCENTILES.items()}


def hardloop_ns(*settings: str) -> dict[str, float]:
    same_conditions = (f"realtime.cpu={CPU}", f"realtime.priority={PRIORITY}")
    options = (f"--set={setting}" for setting in (*same_conditions, *settings))
    latency = report_of("quarter-car", f"--for={PERIODS}ms", *options)["wake_latency_ns"]
    return {key: latency[key] for key in PERCENTILES}


def rows() -> Iterator[Row]:
    peer, sleeping, spinning = (
        {key: median(turn[key] for turn in turns) / 1e3 for key in PERCENTILES}
        for turns in interleaved(
            ROUNDS, cyclictest_ns, lambda: hardloop_ns("realtime.spin=0us"), hardloop_ns
        )
    )
    for case, ours, key, target in (
        ("`realtime.spin=0us`, median", sleeping, "p50", ratio_under(1.25)),
        ("default spin, median", spinning, "p50", ratio_under(0.1)),
        ("default spin, 90th percentile", spinning, "p90", ratio_under(0.1)),
        ("default spin, 99th percentile", spinning, "p99", None),
    ):
        yield Row(f"wake-up latency, {case}", ours[key], "cyclictest", peer[key], "µs", target)
