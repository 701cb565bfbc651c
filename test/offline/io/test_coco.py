import numpy as np
from pycocotools import mask as rle

from ddcrp_proposals_ros.offline.io.coco import encode_rle_masks


def test_rle_equals_pycocotools_encoding():
    rng = np.random.default_rng(2)
    superpixels = rng.integers(0, 9, (7, 11)).repeat(3, axis=0)
    membership = np.vstack([rng.random((8, 9)) < 0.4, np.ones(9, bool), np.zeros(9, bool)])
    for members, encoded in zip(membership, encode_rle_masks(superpixels, membership), strict=True):
        assert encoded["counts"].encode() == rle.encode(np.asfortranarray(members[superpixels]))["counts"]
