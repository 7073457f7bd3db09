"""The features that the `features` row times."""

import dataclasses
from collections.abc import Callable

from harness import Bench


@dataclasses.dataclass(frozen=True)
class Feature:
    name: str
    large: int
    unit: str
    # Seconds by tool, for an input of that many. A peer does only the part that it can.
    measure: Callable[[Bench, int], dict[str, float]]
