"""Every parameter of `Proposer`."""

from dataclasses import dataclass
from typing import Any, TypeVar

from .model_defaults import get_model_defaults
from .parameters import build_config, declare_parameter, get_parameters

Self = TypeVar("Self", bound="Config")

PRESETS = ("default", "paper", "accurate")
_MAX_SAMPLED_LABELS = 50_000_000  # samples times superpixels per frame: about 2 GB


def _map_presets(default: Any = None, paper: Any = None, accurate: Any = None) -> dict[str, Any]:
    """Return a parameter's default by preset. `accurate` inherits from `default`; None omits the preset."""
    values = zip(PRESETS, (default, paper, default if accurate is None else accurate))
    return {preset: value for preset, value in values if value is not None}


@dataclass(frozen=True)
class Config:
    """Build with `Config.from_settings(name=value, ...)`. Parameters that the preset does not use are None."""

    preset: str = declare_parameter(
        "default", "The model. It also selects the other defaults.", choices=PRESETS, read_only=True
    )
    model_file: str = declare_parameter("", "A model from `ddcrp train`. Empty: the preset's model.", read_only=True)
    backbone: str = declare_parameter(
        {"accurate": "facebook/dinov2-small"},
        "For a model file of format 1 or 2: a Hugging Face name or a directory.",
        read_only=True,
    )
    threads: int = declare_parameter(2, "Maximum number of threads per frame.", 1, 64, read_only=True)
    seed: int = declare_parameter(0, "Seed of the sampler.", 0, 2**31 - 1)

    max_proposals: int = declare_parameter(200, "Maximum number of proposals per frame.", 1, 5000)
    min_score: float = declare_parameter(0.0, "Minimum score of a proposal.", 0.0, 1.0)
    min_area: float = declare_parameter(
        _map_presets(0.0003, 0.001), "Minimum mask area, as a fraction of the image.", 0.0, 1.0
    )
    max_area: float = declare_parameter(
        _map_presets(0.5, 0.1), "Maximum mask area, as a fraction of the image.", 0.0, 1.0
    )
    min_depth: float = declare_parameter(
        0.0, "Minimum depth of the 3D box's centre, in metres. Needs depth.", 0.0, 100.0
    )
    max_depth: float = declare_parameter(
        0.0, "Maximum depth of the 3D box's centre, in metres; 0: no limit. Needs depth.", 0.0, 100.0
    )
    min_size: float = declare_parameter(0.0, "Minimum longest side of the 3D box, in metres. Needs depth.", 0.0, 100.0)
    max_size: float = declare_parameter(
        0.0, "Maximum longest side of the 3D box, in metres; 0: no limit. Needs depth.", 0.0, 100.0
    )
    region_left: float = declare_parameter(
        0.0, "Left edge of the region of interest, as a fraction of the width.", 0.0, 1.0
    )
    region_top: float = declare_parameter(
        0.0, "Top edge of the region of interest, as a fraction of the height.", 0.0, 1.0
    )
    region_right: float = declare_parameter(1.0, "Right edge of the region of interest.", 0.0, 1.0)
    region_bottom: float = declare_parameter(1.0, "Bottom edge of the region of interest.", 0.0, 1.0)
    suppress: bool = declare_parameter(True, "Apply non-maximum suppression.")
    suppression_iou: float = declare_parameter(
        _map_presets(0.6, 0.5), "Mask IoU threshold of non-maximum suppression.", 0.0, 1.0
    )
    object_score: float = declare_parameter(_map_presets(0.3, 0.0), "Minimum score of an entry in `objects`.", 0.0, 1.0)

    working_pixels: int = declare_parameter(
        640 * 480, "Larger frames are downscaled to this many pixels. Results stay in input pixels.", 1024, 8192 * 4608
    )
    network_pixels: int = declare_parameter(
        _map_presets(512 * 384, accurate=768 * 576), "The pixel network's input area. Time is about linear in it.",
        1024, 2048 * 1536,
    )  # fmt: skip
    network_views: int = declare_parameter(
        _map_presets(1, accurate=4), "Network runs: every second is mirrored, and each pair halves the area.", 1, 8
    )
    superpixels: int = declare_parameter(
        _map_presets(900, 1000, 1400), "Approximate number of superpixels. Clutter raises it.", 1, 30_000
    )
    compactness: float = declare_parameter(
        _map_presets(7.0, 45.0),
        "SLIC's weight of position against colour. SLIC serves `paper`, and model formats 1 and 2.",
        0.1,
        1000.0,
    )
    blur: float = declare_parameter(_map_presets(0.7, 0.0), "Sigma in pixels of the blur before SLIC.", 0.0, 10.0)
    snap: bool = declare_parameter(
        _map_presets(False, accurate=True), "Refine SLIC's boundaries on the unblurred image."
    )
    slic: str = declare_parameter(
        "numba", "SLIC implementation. scikit-image's is the slow reference.", choices=("numba", "skimage")
    )

    log_alpha: float = declare_parameter(
        _map_presets(-3.0, 0.0), "Log of the prior weight of a self-link.", -50.0, 50.0
    )
    chains: int = declare_parameter(_map_presets(2, 1, 4), "Independent Markov chains.", 1, 1000)
    burn_in: int = declare_parameter(
        _map_presets(0, 50), "Sweeps discarded at the start of a chain or scale.", 0, 100_000
    )
    samples: int = declare_parameter(_map_presets(paper=50), "Sweeps kept from each chain.", 1, 10_000)

    branches: int = declare_parameter(
        _map_presets(3), "Branches of each chain, forked after the finest scales.", 1, 100
    )
    scales: int = declare_parameter(_map_presets(8, accurate=9), "Samples per branch, from fine to coarse.", 2, 100)
    first_bias: float = declare_parameter(
        _map_presets(-2.7), "Bias added to the merge logits at the finest scale.", -20.0, 20.0
    )
    last_bias: float = declare_parameter(
        _map_presets(2.2), "Bias added to the merge logits at the coarsest scale.", -20.0, 20.0
    )
    depth_bias: float = declare_parameter(
        _map_presets(-0.7), "Added to `first_bias` for frames with depth.", -20.0, 20.0
    )
    beta: float = declare_parameter(
        _map_presets(2.5), "Inverse temperature: higher values follow the merge logits more closely.", 0.0, 20.0
    )
    a: float = declare_parameter(_map_presets(paper=0.05), "Decay of the link prior, exp(-d / a).", 0.002, 1000.0)
    histogram_bins: int = declare_parameter(_map_presets(paper=16), "Bins in each of the three histograms.", 1, 256)
    intensity_weight: float = declare_parameter(
        _map_presets(paper=1 / 3), "Weight of intensity in the distance d.", 0.0, 1.0
    )
    red_green_weight: float = declare_parameter(
        _map_presets(paper=1 / 3), "Weight of red-green contrast in d.", 0.0, 1.0
    )
    blue_yellow_weight: float = declare_parameter(
        _map_presets(paper=1 / 3), "Weight of blue-yellow contrast in d.", 0.0, 1.0
    )
    m0: float = declare_parameter(_map_presets(paper=1.0), "Prior mean of each channel, on 0 to 255.", 0.0, 255.0)
    kappa0: float = declare_parameter(_map_presets(paper=0.1), "Strength of the prior mean.", 1e-6, 1e6)
    s0: float = declare_parameter(
        _map_presets(paper=10.0), "Prior scatter matrix, as a multiple of the identity.", 1e-3, 1e6
    )
    nu0: float = declare_parameter(_map_presets(paper=5.0), "Degrees of freedom of the prior scatter.", 2.001, 1e6)
    ranking: str = declare_parameter(
        _map_presets(paper="weighted"), "Rank by P(o) s(o), or by s(o) alone.", choices=("weighted", "plain")
    )

    @classmethod
    def from_settings(cls: type[Self], **values: Any) -> Self:
        """Raises ValueError for an unknown name, an invalid value, or a parameter that the preset does not use."""
        model = build_config(cls, {name: values.get(name) for name in ("preset", "model_file")})
        return build_config(cls, values, default_overrides=get_model_defaults(model.preset, model.model_file))

    @property
    def has_metric_filters(self) -> bool:
        """Whether any filter needs the 3D box."""
        return any((self.min_depth, self.max_depth, self.min_size, self.max_size))

    def get_proposer_settings(self) -> dict[str, Any]:
        """Return the keyword arguments that give a `Proposer` this configuration."""
        return {name: getattr(self, name) for name in get_parameters(Config)}

    def __post_init__(self) -> None:
        for lower_name, upper_name in (
            ("min_area", "max_area"),
            ("region_left", "region_right"),
            ("region_top", "region_bottom"),
        ):
            self._validate_order(lower_name, upper_name)
        for lower_name, upper_name in (("min_depth", "max_depth"), ("min_size", "max_size")):
            if getattr(self, upper_name):
                self._validate_order(lower_name, upper_name)
        if self.backbone == "":
            raise ValueError("backbone must be a name on Hugging Face or a directory, not empty")
        sample_count = self.chains * (self.samples or self.branches * self.scales)
        if sample_count * self.superpixels > _MAX_SAMPLED_LABELS:
            raise ValueError(
                f"{sample_count} samples of {self.superpixels} superpixels exceed {_MAX_SAMPLED_LABELS} labels"
            )

    def _validate_order(self, lower_name: str, upper_name: str) -> None:
        lower, upper = getattr(self, lower_name), getattr(self, upper_name)
        if lower >= upper:
            raise ValueError(f"{lower_name} ({lower}) must be less than {upper_name} ({upper})")
