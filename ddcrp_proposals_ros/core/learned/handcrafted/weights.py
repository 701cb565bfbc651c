"""The learned parameters in a model file."""

from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...mlp import Mlp
from ...uncertainty import PAIR_FEATURE_COUNT
from ..rescoring import IOU_THRESHOLDS, RESCORING_FEATURE_COUNT
from .extraction.pixel_network import PixelNetwork
from .features.candidates import count_region_features
from .features.edges import count_edge_features
from .features.similarity import EMBEDDING_GROUP_SIZE


class Weights(NamedTuple):
    fine: Mlp  # the logit that two superpixels belong to one object
    coarse: Mlp  # the same for two regions
    region: Mlp  # the logits that a region's IoU with an object reaches each of `IOU_THRESHOLDS`
    rescoring: Mlp  # the same, given the overlapping candidates
    pair_network: Mlp  # the logit that two pixels belong to one object, given the proposals
    projection: Array  # (1 + C) x D, from backbone features to embeddings; D is 0 without a backbone
    pixel_network: PixelNetwork | None

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "Weights":
        """Build from a model file's arrays. Raise KeyError for a missing array, and ValueError for a wrong shape."""

        def build_mlp(key: str, input_count: int, output_count: int) -> Mlp:
            return Mlp.from_layers([arrays[f"{key}_{index}"] for index in range(3)], input_count, output_count, key)

        projection = arrays["projection"].astype(np.float32)
        pixel_network = PixelNetwork.from_arrays(arrays)
        embedding_size = projection.shape[-1] + (EMBEDDING_GROUP_SIZE if pixel_network else 0)
        return cls(
            fine=build_mlp("fine", count_edge_features(embedding_size, True), 1),
            coarse=build_mlp("coarse", count_edge_features(embedding_size, True), 1),
            region=build_mlp("region", count_region_features(embedding_size, True), len(IOU_THRESHOLDS)),
            rescoring=build_mlp("rivals", RESCORING_FEATURE_COUNT, len(IOU_THRESHOLDS)),
            pair_network=build_mlp("pairs", PAIR_FEATURE_COUNT, 1),
            projection=projection,
            pixel_network=pixel_network,
        )
