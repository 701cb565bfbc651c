"""Global image motion between consecutive frames."""

import cv2
import numpy as np

from ..arrays import Array

_THUMBNAIL_SIZE = np.array([160, 120])  # fixed, so that a change of resolution is not estimated as motion
_HANNING_WINDOW = cv2.createHanningWindow(tuple(_THUMBNAIL_SIZE // 2), cv2.CV_32F)
_MAX_CORNERS, _MIN_INLIERS = 60, 3
_MIN_STANDARD_DEVIATION = 2.0  # grey levels; a frame below this has no trackable texture
_RANSAC_THRESHOLD = 1.0  # thumbnail pixels
_MIN_INLIER_FRACTION = 0.2
_MAX_SCALE_CHANGE = 1.5


class MotionEstimator:
    """Tracks corners from each frame to the next, and fits a similarity transform to them."""

    def __init__(self) -> None:
        self._previous_thumbnail: Array | None = None

    def warp_points(self, rgb: Array, points: Array) -> Array:
        """Advance to the frame `rgb`, and return where ... x 2 `points` of the previous frame are in it.

        Points are (x, y) as fractions of the image's width and height.
        """
        if rgb.shape[:2] == (1, 1):  # OpenCV 4.5 cannot resize a single pixel
            return points
        reduced = cv2.resize(rgb, tuple(2 * _THUMBNAIL_SIZE), interpolation=cv2.INTER_LINEAR)
        grey = cv2.cvtColor(reduced, cv2.COLOR_RGB2GRAY)
        thumbnail = cv2.resize(grey, tuple(_THUMBNAIL_SIZE), interpolation=cv2.INTER_LINEAR)
        if cv2.meanStdDev(thumbnail)[1].item() < _MIN_STANDARD_DEVIATION:
            return points  # the next frame is compared with the last textured one
        previous, self._previous_thumbnail = self._previous_thumbnail, thumbnail
        if previous is None or not points.size:
            return points
        transform = _estimate_similarity(previous, thumbnail)
        linear, offset = transform[:, :2], transform[:, 2] + 0.5 - 0.5 * transform[:, :2].sum(axis=1)
        normalized = np.column_stack([linear * _THUMBNAIL_SIZE, offset]) / _THUMBNAIL_SIZE[:, None]
        return cv2.transform(points.reshape(1, -1, 2), normalized).reshape(points.shape)


def _estimate_similarity(previous: Array, current: Array) -> Array:
    """Return the 2 x 3 transform from `previous` to `current`, or the identity if too few corners agree."""
    best_transform: Array = np.eye(2, 3)
    best_inlier_count = _MIN_INLIERS - 1
    corners: Array | None = cv2.goodFeaturesToTrack(previous, _MAX_CORNERS, 0.01, 5)
    if corners is None:
        return best_transform
    # Phase correlation finds shifts beyond the range of optical flow but can be wrong, so zero is tried too.
    first, second = (cv2.pyrDown(image).astype(np.float32) for image in (previous, current))
    for shift in (2 * np.array(cv2.phaseCorrelate(first, second, _HANNING_WINDOW)[0], np.float32), 0):
        targets, status, _ = cv2.calcOpticalFlowPyrLK(
            previous, current, corners, corners + shift, winSize=(9, 9), maxLevel=2, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
        )
        is_tracked = status.ravel() > 0
        if is_tracked.sum() > best_inlier_count:
            transform, is_inlier = cv2.estimateAffinePartial2D(
                corners[is_tracked],
                targets.compress(is_tracked, axis=0),
                ransacReprojThreshold=_RANSAC_THRESHOLD,
                maxIters=200,
            )
            is_better = transform is not None and is_inlier.sum() > best_inlier_count
            if is_better and 1 / _MAX_SCALE_CHANGE < np.hypot(*transform[0, :2]) < _MAX_SCALE_CHANGE:
                best_transform, best_inlier_count = transform, int(is_inlier.sum())
        if 2 * best_inlier_count > len(corners):
            break
    return best_transform if best_inlier_count > _MIN_INLIER_FRACTION * len(corners) else np.eye(2, 3)
