"""Training of the `paper` preset: support vector regression from Gestalt measures to the best IoU with an object."""

from collections.abc import Sequence

import numpy as np
from sklearn.svm import SVR

from ...core.arrays import Array
from ...core.config import Config
from ...core.paper.gestalt import compute_gestalt_measures
from ...core.paper.model import PaperModel
from ...core.paper.regression import SupportVectorRegressor
from ...core.sampler.segments import collect_segments
from ...core.superpixels.extraction import extract_superpixels
from ...core.threads import SINGLE_THREAD
from .overlaps import Overlaps
from .views import View

_MAX_SAMPLE_COUNT = 3000  # about a fifth become support vectors, and inference time is linear in their number
_GAMMA = 0.15


def measure_candidates(view: View, config: Config) -> tuple[Array, Array]:
    """Sample the candidates of a view, and compute their features and targets.

    Args:
        view: The view to sample.
        config: The configuration that the model will run with.

    Returns:
        The N x F Gestalt measures and the N best IoUs of the candidates whose IoU the labels determine.
    """
    superpixels = extract_superpixels(view.frame, config)
    model = PaperModel(config, SINGLE_THREAD, SupportVectorRegressor(*[np.empty(0)] * 5))
    samples = model.sample_partitions(model.build_graph(view.frame, superpixels))
    candidates = collect_segments(samples.partitions, superpixels.areas, config)
    overlaps = Overlaps.from_labels(superpixels.labels, view.labels)
    iou, is_labelled = overlaps.compute_best_iou(overlaps.count_segments(candidates))
    return compute_gestalt_measures(candidates[is_labelled], superpixels, samples.contours), iou[is_labelled]


def train_paper(examples: Sequence[tuple[Array, Array]], config: Config) -> dict[str, Array]:
    """Fit the regressor.

    Args:
        examples: Results of `measure_candidates`.
        config: Provides the seed.

    Returns:
        The arrays of a model file.

    Raises:
        ValueError: No candidate overlaps a labelled object.
    """
    measures, iou = map(np.concatenate, zip(*examples))
    if not iou.any():
        raise ValueError("the frames contain too few labelled objects to train on")
    # Stratify by IoU: high values are so rare that uniform sampling would fit a constant zero.
    strata = np.digitize(iou, (0.1, 0.3, 0.5))
    weights = 1 / np.bincount(strata)[strata]
    rng = np.random.default_rng(config.seed)
    rows = rng.choice(len(iou), min(_MAX_SAMPLE_COUNT, len(iou)), replace=False, p=weights / weights.sum())
    centre, scale = measures.mean(axis=0), (measures.std(axis=0) + 1e-9) / np.sqrt(_GAMMA)
    svr = SVR(gamma=1.0, C=0.1, epsilon=0.28).fit((measures[rows] - centre) / scale, iou[rows])
    return SupportVectorRegressor(centre, scale, svr.support_vectors_, svr.dual_coef_[0], svr.intercept_)._asdict()
