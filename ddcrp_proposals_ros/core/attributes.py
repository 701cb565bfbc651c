"""The attributes that tell a planner how safe an object is to grasp."""

from typing import NamedTuple

import numpy as np

from .arrays import Array

_HALF_CONTACT_LENGTH = 1.5  # pixels of contact with the image border at which `truncated` is 0.5


class Attributes(NamedTuple):
    """One float array per attribute, with values from 0 to 1."""

    truncated: Array  # the object continues beyond the image
    occluded: Array  # the fraction of its outline that something nearer covers; NaN without depth
    supported: Array  # it rests on a horizontal surface or on another object; NaN without depth
    split: Array  # the posterior probability that the mask covers more than one object


def compute_truncation(membership: Array, superpixels: Array) -> Array:
    """Return a value that saturates with each mask's contact with the image border.

    Args:
        membership: N x S bool.
        superpixels: H x W labels below S.
    """
    border_labels = np.concatenate([superpixels[0], superpixels[-1], superpixels[:, 0], superpixels[:, -1]])
    labels, lengths = np.unique(border_labels, return_counts=True)
    return 1 - 0.5 ** (membership[:, labels] @ lengths / _HALF_CONTACT_LENGTH)
