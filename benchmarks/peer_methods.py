"""Proposal methods to compare with. Each is constructed once, then called with an RGB image."""

import cv2
import numpy as np

from ddcrp_proposals_ros.core.arrays import Array
from ddcrp_proposals_ros.core.suppression import suppress_masks
from ddcrp_proposals_ros.offline.evaluation import Candidates
from ddcrp_proposals_ros.offline.evaluation.summary import MAX_RANK


class SelectiveSearch:
    """OpenCV's Selective Search in fast mode. It returns only boxes, in a partly random order."""

    def __init__(self) -> None:
        if not hasattr(cv2, "ximgproc"):
            raise ImportError("Selective Search needs OpenCV's contrib modules (opencv-contrib-python-headless)")

    def __call__(self, rgb: Array) -> Candidates:
        search = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
        search.setBaseImage(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
        search.switchToSelectiveSearchFast()
        boxes = search.process()[:MAX_RANK]
        return Candidates(np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]))


class Sam:
    """SAM 2.1 tiny, prompted with `grid_size` x `grid_size` points. Masks are ranked by their predicted IoU."""

    MODEL_NAME = "facebook/sam2.1-hiera-tiny"
    INPUT_SIZE = 1024
    SUPPRESSION_IOU = 0.7

    def __init__(self, thread_count: int, grid_size: int) -> None:
        import torch
        from transformers import Sam2Model

        torch.set_num_threads(thread_count)
        self._model = Sam2Model.from_pretrained(self.MODEL_NAME).eval()
        self._grid_size = grid_size

    def __call__(self, rgb: Array) -> Candidates:
        logits, predicted_ious = self._predict_masks(rgb)
        flat_masks = (logits > 0).reshape(len(logits), -1)
        order = np.argsort(-predicted_ious)
        order = order[flat_masks[order].any(axis=1)]
        kept_indices = order[suppress_masks(flat_masks[order], np.ones(flat_masks.shape[1]), self.SUPPRESSION_IOU)]
        masks = [cv2.resize(logits[index], rgb.shape[1::-1]) > 0 for index in kept_indices[:MAX_RANK]]
        return Candidates.from_masks(np.array(masks))

    def _predict_masks(self, rgb: Array) -> tuple[Array, Array]:
        """Preprocess here, because transformers' Sam2ImageProcessor would add a dependency on torchvision."""
        import torch
        from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

        pixels = (cv2.resize(rgb, (self.INPUT_SIZE,) * 2) / 255 - IMAGENET_DEFAULT_MEAN) / IMAGENET_DEFAULT_STD
        coordinates = (torch.arange(self._grid_size) + 0.5) * self.INPUT_SIZE / self._grid_size
        logits, predicted_ious = [], []
        with torch.inference_mode():
            embeddings = self._model.get_image_embeddings(torch.from_numpy(pixels).float().permute(2, 0, 1)[None])
            for points in torch.cartesian_prod(coordinates, coordinates).split(16):
                output = self._model(image_embeddings=embeddings, input_points=points[None, :, None])
                logits.append(output.pred_masks.flatten(end_dim=2))
                predicted_ious.append(output.iou_scores.flatten())
        return torch.cat(logits).numpy(), torch.cat(predicted_ious).numpy()
