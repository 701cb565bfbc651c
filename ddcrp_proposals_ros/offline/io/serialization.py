"""JSON representations that several output files share."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...core.geometry.boxes import Box3D


def serialize_box(box: "Box3D | None") -> dict[str, list[float]] | None:
    """Return `center` and `size` in metres and `quaternion` as (x, y, z, w), or None without a box."""
    if box is None:
        return None
    return {name: [round(float(value), 6) for value in getattr(box, name)] for name in ("center", "size", "quaternion")}
