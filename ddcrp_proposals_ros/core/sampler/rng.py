"""A counter-based random number generator for kernels.

Each chain owns its state, so results do not depend on the thread count or on scheduling.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from ..arrays import Array
from ..kernels import noalloc_subroutine


def create_rng_state(*seeds: int) -> Array:
    """Return the one-element uint64 state of a random stream, for example `create_rng_state(seed, chain_index)`."""
    return np.random.SeedSequence(seeds).generate_state(1, np.uint64)


@register_jitable
def hash_uint64(value: Any) -> Any:
    """Return the SplitMix64 hash (Steele et al. 2014) of a uint64 scalar or array."""
    bits = (value + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@noalloc_subroutine
def draw_uniform(rng_state: Array) -> float:
    """Advance `rng_state` and return a uniform sample from [0, 1)."""
    rng_state[0] += np.uint64(1)
    return np.int64(hash_uint64(rng_state[0]) >> np.uint64(11)) * 2.0**-53
