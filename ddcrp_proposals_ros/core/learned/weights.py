"""The learned parameters in a model file of format 3."""

from typing import NamedTuple

from ..arrays import Array
from ..mlp import Mlp
from ..uncertainty import PAIR_FEATURE_COUNT
from .consistency import CONSISTENCY_FEATURE_COUNT
from .features import EDGE_FEATURE_COUNT, REGION_FEATURE_COUNT
from .pixel_network import PixelNetwork, load_pixel_network
from .prompts import PROMPT_FEATURE_COUNT, SPLIT_FEATURE_COUNT
from .rescoring import IOU_THRESHOLDS, RESCORING_FEATURE_COUNT

# The input and output counts of each MLP. Its arrays in a model file are NAME_0 to NAME_2.
MLP_SIZES = {
    "edge": (EDGE_FEATURE_COUNT, 1),
    "region": (REGION_FEATURE_COUNT, len(IOU_THRESHOLDS)),
    "rescoring": (RESCORING_FEATURE_COUNT + CONSISTENCY_FEATURE_COUNT, len(IOU_THRESHOLDS)),
    "pair": (PAIR_FEATURE_COUNT, 1),
    "split": (SPLIT_FEATURE_COUNT, 1),
    "point": (PROMPT_FEATURE_COUNT, 1),
    "box": (PROMPT_FEATURE_COUNT, 1),
}


class Weights(NamedTuple):
    pixel_network: PixelNetwork
    edge: Mlp  # the logit that two regions belong to one object
    region: Mlp  # the logits that a region's IoU with an object reaches each of `IOU_THRESHOLDS`
    rescoring: Mlp  # the same, given the overlapping candidates
    pair: Mlp  # the logit that two pixels belong to one object, given the proposals
    split: Mlp  # the logit that a proposal covers more than one object
    point: Mlp  # the logit that a superpixel belongs to the object at a point
    box: Mlp  # the same for the object in a box

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], thread_count: int) -> "Weights":
        """Build from a model file's arrays. Raise KeyError for a missing array, and ValueError for a wrong shape."""
        mlps = {
            name: Mlp.from_layers([arrays[f"{name}_{index}"] for index in range(3)], *sizes, name)
            for name, sizes in MLP_SIZES.items()
        }
        return cls(load_pixel_network(arrays, thread_count), **mlps)
