"""Times every other feature through the command line, on a small input and on two large ones."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from features import runs, sources
from harness import Bench, Comparison

SMALL = 100


def features(bench: Bench) -> Iterator[Comparison]:
    for feature in (*sources.FEATURES, *runs.FEATURES):
        large = bench.size(feature.large, min(feature.large, 10 * SMALL))
        samples = []
        for count in (SMALL, large // 10, large):
            with tempfile.TemporaryDirectory(dir=bench.scratch) as scratch:
                samples.append(feature.measure(Bench(Path(scratch), bench.quick), count))
        small, tenth, whole = (sample["ballast"] for sample in samples)
        yield Comparison(
            f"{feature.name}: {large:,} {feature.unit}, which is {whole / tenth:.1f} x the time of a"
            f" tenth; {SMALL} take {1000 * small:.0f} ms",
            "s",
            samples[-1],
        )
