"""Compilation of the sampling kernels without a frame.

They take half of the compile time and run last, so a second process can compile them during `Proposer.warm_up`.
"""

import numpy as np

from ..mlp import Mlp
from ..sampler.rng import create_rng_state
from . import columns
from .boundary_likelihood import SamplingParameters
from .regions import RegionGraph
from .scales import build_scale, sample_scales


def compile_sampling_kernels() -> None:
    """Sample a graph of one region, whose argument types are those of every frame."""
    regions = RegionGraph(
        sums=np.ones((1, columns.COLUMN_COUNT), np.float32),
        extents=np.ones((1, 4), np.float32),
        hashes=np.ones(1, np.uint64),
        edges=np.ones((0, 2), np.int32),
        edge_sums=np.ones((0, columns.EDGE_COLUMN_COUNT), np.float32),
    )
    mlp = Mlp.from_layers([np.ones((2, 1))] * 3, 1, 1)  # never evaluated, since there are no edges
    scale = build_scale(regions, np.zeros(1, np.uint16), mlp)
    sample_scales(scale, np.zeros(1), SamplingParameters(1.0, 1.0, 1), mlp, (0.0, 1.0), create_rng_state(0))
