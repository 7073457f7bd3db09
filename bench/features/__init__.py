"""The features that the `features` row times."""

import dataclasses
from collections.abc import Callable

from harness import Bench

# Seconds by tool, for an input of that size. A peer does only the part that it can.
Measure = Callable[[Bench, int], dict[str, float]]


@dataclasses.dataclass(frozen=True)
class Feature:
    name: str
    large: int
    unit: str
    measure: Measure
