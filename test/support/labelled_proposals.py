"""Proposals made from a generated scene's labels, so that tests of the scene map control every mask and score."""

from dataclasses import dataclass

import numpy as np

from ddcrp_proposals_ros.core.frame import Frame
from ddcrp_proposals_ros.core.geometry.frame_geometry import FrameGeometry
from ddcrp_proposals_ros.offline.datasets import MaskSet
from ddcrp_proposals_ros.offline.scenes.raycast import SolidArrays, cast_rays


@dataclass
class LabelledProposals:
    """The part of the `Proposals` interface that the scene map and its metrics read."""

    frame: Frame
    labels: np.ndarray  # H x W: k on `Scene.objects[k - 1]`
    groups: list  # the labels that each proposal covers
    scores: np.ndarray
    is_object: np.ndarray
    scores_are_probabilities: bool = True

    def __post_init__(self):
        self.posterior, self.working_superpixels, self.objects = self, self.labels, np.flatnonzero(self.is_object)
        values = np.arange(self.labels.max() + 1)
        self.membership = np.array([np.isin(values, group) for group in self.groups], bool).reshape(-1, len(values))
        masks = MaskSet(self.labels, self.membership)
        self.working_boxes, self.working_areas = masks.compute_boxes(), masks.compute_areas()

    def __len__(self):
        return len(self.scores)

    @property
    def cloud(self):
        return np.dstack([self.frame.camera.get_rays(), np.ones(self.frame.shape)]) * self.frame.depth[..., None]

    def box_3d(self, index):
        return FrameGeometry(self.frame).compute_box(self.membership[index][self.labels])


def create_labelled_proposals(scene, objects=None, alternatives=None, camera_model=None):
    """Render `scene` with flat colours and 1 mm of depth noise, and propose groups of its labels.

    `objects` and `alternatives` map tuples of labels to scores. By default each visible label is an object.
    A `camera_model` with distortion replaces the scene's pinhole camera.
    """
    solids, camera = scene.object_parts + scene.background, scene.camera
    depth, solid_indices = cast_rays(SolidArrays.from_solids(solids), camera)
    if camera_model is not None:
        pixels = np.rint(camera_model.get_rays() * camera.intrinsics[:2] + camera.intrinsics[2:]).astype(int)
        columns, rows = pixels.clip(0, np.subtract(camera.size, 1)).transpose(2, 0, 1)
        depth, solid_indices = depth[rows, columns], solid_indices[rows, columns]
    part_labels = [label for label, model in enumerate(scene.objects, 1) for _ in model]
    labels = np.array(part_labels + [0] * (len(scene.background) + 1), np.uint16)[solid_indices]
    rgb = np.array([solid.material.texture[0, 0] for solid in solids])[solid_indices]
    depth = depth + np.random.default_rng(labels.sum()).normal(0, 0.001, depth.shape).astype(np.float32)
    frame = Frame.from_arrays(rgb, depth, camera_model or camera.intrinsics, up=camera.pose[2, :3])
    visible_labels = set(np.flatnonzero(np.bincount(labels.ravel()) > 10).tolist()) - {0}
    if objects is None:
        objects = {(label,): 0.9 for label in sorted(visible_labels)}
    scores = {group: score for group, score in (objects | (alternatives or {})).items() if visible_labels & set(group)}
    is_object = np.array([group in objects for group in scores], bool)
    return LabelledProposals(frame, labels, list(scores), np.array(list(scores.values())), is_object)
