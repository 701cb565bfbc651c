"""Draw the README's figure: the objects in a photo, its P(o), and the objects in a generated RGB-D frame."""

from pathlib import Path

import skimage.data
from matplotlib.figure import Figure

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.core.overlays import draw_proposals
from ddcrp_proposals_ros.offline.scenes import generate_scene

OUTPUT_PATH = Path(__file__).parents[1] / "docs/images/proposals.jpg"
HELD_OUT_SEED = 7  # the shipped models were trained on seed 0

if __name__ == "__main__":
    proposer, scene = Proposer(), generate_scene(2, HELD_OUT_SEED, (600, 400))
    photo_proposals = proposer.propose(skimage.data.coffee())
    scene_proposals = proposer.propose(scene.rgb, scene.depth, scene.intrinsics)
    panels = {
        "objects in a photo": draw_proposals(photo_proposals),
        "P(o), summed on each pixel": draw_proposals(photo_proposals, "heat"),
        "objects in a generated RGB-D frame": draw_proposals(scene_proposals),
    }
    figure = Figure(figsize=(15, 3.7), constrained_layout=True)
    for axes, (title, image) in zip(figure.subplots(1, 3, subplot_kw={"xticks": [], "yticks": []}), panels.items()):
        axes.imshow(image)
        axes.set_title(title)
    figure.savefig(OUTPUT_PATH)
