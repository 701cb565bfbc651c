from pathlib import Path

import numpy as np
import pytest

import ddcrp_proposals_ros
from ddcrp_proposals_ros import Proposer

PACKAGED_MODEL = Path(ddcrp_proposals_ros.__file__).parent / "models/default.npz"
FORMAT_2_MODEL = Path(__file__).parents[1] / "data/default_format_2.npz"


def create_model_writer(source=PACKAGED_MODEL, **changes):
    def write(path):
        arrays = {**np.load(source), **changes}
        np.savez(path, **{name: array for name, array in arrays.items() if array is not None})

    return write


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(PACKAGED_MODEL.read_bytes()[:5000]), "damaged"),
        (create_model_writer(format_version=4), "format version is 4"),
        (create_model_writer(preset="paper"), "trained for preset 'paper'"),
        (create_model_writer(edge_1=None), "no array 'edge_1'"),
        (create_model_writer(edge_1=np.zeros((3, 3))), r"layer 'edge_\d' has shape"),
        (create_model_writer(edge_1=np.array(np.nan)), "not finite"),
        (create_model_writer(edge_1=np.array([{}])), "pickle"),
        (create_model_writer(pixel_network=None), "no pixel network"),
        (create_model_writer(pixel_network=np.ones(99, np.uint8)), "ONNX Runtime cannot load"),
        (create_model_writer(FORMAT_2_MODEL, preset="accurate"), "trained for preset 'accurate'"),
        (create_model_writer(FORMAT_2_MODEL, fine_1=None), "no array 'fine_1'"),
        (create_model_writer(FORMAT_2_MODEL, pixels_up1=None), "no array 'pixels_up1'"),
        (create_model_writer(FORMAT_2_MODEL, pixels_up1=np.zeros((3, 3))), "has shape .* expected"),
        (create_model_writer(FORMAT_2_MODEL, rivals_2=np.zeros((33, 1))), "has shape .* expected"),
    ],
)
def test_invalid_model_file_error_names_file_and_cause(tmp_path, write, cause):
    write(tmp_path / "mine.npz")
    with pytest.raises(ValueError, match=f"mine.npz: .*{cause}"):
        Proposer(model_file=tmp_path / "mine.npz")


def test_replaced_file_is_reloaded(tmp_path):
    create_model_writer()(tmp_path / "mine.npz")
    Proposer(model_file=tmp_path / "mine.npz")
    create_model_writer(preset="paper")(tmp_path / "mine.npz")
    with pytest.raises(ValueError, match="trained for"):
        Proposer(model_file=tmp_path / "mine.npz")
