"""Where the ticks of a chart go."""

import math


def round_ticks(most: float) -> range:
    """At most five round steps from 0 that reach `most`."""
    most = max(most, 1)
    scale = 10 ** max(0, math.floor(math.log10(most / 5)))
    step = next(scale * factor for factor in (1, 2, 5, 10) if 5 * scale * factor >= most)
    return range(0, math.ceil(most / step) * step + 1, step)
