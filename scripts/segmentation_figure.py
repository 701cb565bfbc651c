"""Draw the segmentation figure of the manual: a prior sample, the result and the boundary probability per model."""

from pathlib import Path

import numpy as np
import skimage.data
from matplotlib.figure import Figure

from ddcrp_proposals_ros import sample_prior, sample_segmentations
from ddcrp_proposals_ros.core.overlays import draw_labels, get_id_colours

OUTPUT_PATH = Path(__file__).parents[1] / "docs/images/segmentation.jpg"
MODELS = {
    "ddcrp, a = 1": {"model": "ddcrp"},
    "ddcrp, a = 2": {"model": "ddcrp", "window": 2},
    "ddcrp, a = 5": {"model": "ddcrp", "window": 5},
    "rddcrp, a = 1": {},
    "rddcrp, a = 1, learned links": {"links": "learned"},
}

if __name__ == "__main__":
    photo = skimage.data.coffee()
    figure = Figure(figsize=(13, 5.5), constrained_layout=True)
    grid = figure.subplots(3, len(MODELS), subplot_kw={"xticks": [], "yticks": []})
    for (prior_axes, result_axes, boundary_axes), (name, settings) in zip(grid.T, MODELS.items()):
        prior_labels = sample_prior(photo, chains=1, **settings).sample(0)
        segmentations = sample_segmentations(photo, **settings)
        prior_axes.imshow(get_id_colours(np.arange(prior_labels.max() + 1) + 1)[prior_labels])
        prior_axes.set_title(name)
        result_axes.imshow(draw_labels(photo, segmentations.labels + 1))
        boundary_axes.imshow(segmentations.boundary_probability(), "gray_r", vmin=0, vmax=1)
    for axes, name in zip(grid[:, 0], ("prior sample", "consensus partition", "boundary probability")):
        axes.set_ylabel(name)
    figure.savefig(OUTPUT_PATH)
