"""The node's parameters: those of `Proposer`, plus input and output settings. Does not import ROS."""

from dataclasses import dataclass

from ..core.config import Config
from ..core.overlays import STYLES
from ..core.parameters import declare_parameter


@dataclass(frozen=True)
class NodeConfig(Config):
    """Create one with `NodeConfig.from_settings(name=value, ...)`."""

    autostart: bool = declare_parameter(True, "Configure and activate without a lifecycle manager.", read_only=True)
    image_transport: str = declare_parameter(
        "raw", "Transport of the colour image.", choices=("raw", "compressed", "zstd"), read_only=True
    )
    use_depth: bool = declare_parameter(
        False, "Subscribe to registered depth and camera_info, and publish the 3D topics.", read_only=True
    )
    depth_image_transport: str = declare_parameter(
        "raw", "Transport of the depth image.", choices=("raw", "compressedDepth", "compressed", "zstd"), read_only=True
    )
    image_geometry: str = declare_parameter(
        "auto",
        "Whether the image is raw (K and D apply) or rectified (P applies). auto: rectified if its topic has 'rect'.",
        choices=("auto", "raw", "rectified"),
        read_only=True,
    )
    target_frame: str = declare_parameter(
        "", "Frame of ~/objects_3d, ~/support_plane and ~/markers. Empty: the image's frame."
    )
    fixed_frame: str = declare_parameter(
        "", "A static, z-up frame such as odom or map. Enables the scene map and gives gravity. Needs depth."
    )
    sync_tolerance: float = declare_parameter(
        0.02, "Maximum difference between colour and depth stamps, in seconds.", 0.0, 10.0
    )
    max_rate: float = declare_parameter(0.0, "Maximum processing rate in Hz; 0: no limit.", 0.0, 1000.0)
    continuous: bool = declare_parameter(
        True, "Process frames continuously. False: one frame per ~/trigger call.", read_only=True
    )
    trigger_timeout: float = declare_parameter(5.0, "Timeout of a ~/trigger call, in seconds.", 0.01, 3600.0)
    camera_latency: float = declare_parameter(
        0.0,
        "Upper bound on the seconds from exposure to arrival, for ~/trigger. "
        "0: use the stamps if they are on the node's clock, otherwise assume 2 s.",
        0.0,
        3600.0,
    )
    target_id: int = declare_parameter(
        0, "Id of the object on ~/mask; 0: the highest-scoring object, tracked until it is lost.", 0, 65535
    )
    debug_style: str = declare_parameter("objects", "Overlay style of ~/debug_image.", choices=tuple(STYLES))
