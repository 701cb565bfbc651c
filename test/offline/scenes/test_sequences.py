import numpy as np

from ddcrp_proposals_ros.offline.datasets import read_dataset
from ddcrp_proposals_ros.offline.scenes import generate_sequence, write_sequence


def test_written_sequence_reads_back_with_poses(tmp_path):
    renderings = list(generate_sequence(3, size=(160, 120)))
    write_sequence(tmp_path / "orbit", renderings)
    for frame, rendering in zip(read_dataset(tmp_path / "orbit"), renderings, strict=True):
        np.testing.assert_allclose(frame.camera_pose, rendering.camera_pose, atol=1e-6)
        np.testing.assert_array_equal(frame.read_depth(), rendering.depth)
        assert np.unique(frame.read_labels()[rendering.depth > 0]).tolist() == [0, 1, 2, 3, 4, 5]
