"""The interface of a model, and the model of each preset."""

from typing import Protocol, TypeVar, cast

from .arrays import Array
from .config import Config
from .frame import Frame
from .geometry.frame_geometry import FrameGeometry
from .mlp import Mlp
from .model_file import LAST_HANDCRAFTED_FORMAT, read_format_version, read_model
from .prompts import PromptModel
from .ranking import ScoredCandidates
from .sampler.segments import Segments
from .superpixels.extraction import Superpixels
from .threads import ThreadPool


class NetworkOutput(Protocol):
    """A model's per-pixel features. Only that model reads them."""


class Graph(Protocol):
    """A model's link prior and likelihood data. Only that model reads them."""


class Samples(Protocol):
    """A model's posterior samples, and the data that it needs to score their segments."""

    @property
    def partitions(self) -> Array:
        """K x S uint16: each superpixel's segment label in each sample."""


OutputType = TypeVar("OutputType")
GraphType = TypeVar("GraphType")
SamplesType = TypeVar("SamplesType", bound=Samples)


class Model(Protocol[OutputType, GraphType, SamplesType]):
    pair_network: Mlp | None  # for `Proposals.same_object`

    def process_pixels(self, geometry: FrameGeometry) -> tuple[Superpixels, OutputType]:
        """Partition `geometry.frame` into superpixels, and compute per-pixel features."""

    def build_graph(self, frame: Frame, superpixels: Superpixels, network_output: OutputType) -> GraphType:
        """Compute the link prior and the likelihood data on the superpixel adjacency graph."""

    def sample_partitions(self, graph: GraphType) -> SamplesType:
        """Draw partitions of the superpixels from the ddCRP posterior."""

    def score_candidates(self, samples: SamplesType, candidates: Segments) -> ScoredCandidates:
        """Score the distinct segments of the samples. A model may return a subset."""

    def build_prompt_model(
        self, superpixels: Superpixels, samples: SamplesType, scored: ScoredCandidates
    ) -> PromptModel:
        """Return the frame's model for points, boxes and `split`. It computes nothing until it is asked."""


OpaqueModel = Model[NetworkOutput, Graph, Samples]


def load_model(config: Config, thread_pool: ThreadPool) -> OpaqueModel:
    """Load the model of `config.preset`. Only that preset's modules are imported, which shortens startup.

    Raises:
        ValueError: The model file or the backbone cannot be loaded.
    """
    if config.preset == "paper":
        from .paper.model import PaperModel
        from .paper.regression import SupportVectorRegressor

        regressor = read_model(config.model_file, config.preset, SupportVectorRegressor.from_arrays)
        return _erase_types(PaperModel(config, thread_pool, regressor))

    if not uses_cell_model(config):
        return _load_handcrafted_model(config, thread_pool)

    from .learned.model import LearnedModel
    from .learned.weights import Weights

    weights = read_model(config.model_file, config.preset, Weights.from_arrays, thread_pool.thread_count)
    return _erase_types(LearnedModel(config, thread_pool, weights))


def uses_cell_model(config: Config) -> bool:
    """Return whether `config` selects `learned.model.LearnedModel`. Raises ValueError for an unreadable model file."""
    return config.preset != "paper" and read_format_version(config.model_file, config.preset) > LAST_HANDCRAFTED_FORMAT


def _load_handcrafted_model(config: Config, thread_pool: ThreadPool) -> OpaqueModel:
    from .learned.handcrafted.extraction.backbone import Backbone
    from .learned.handcrafted.model import HandcraftedModel
    from .learned.handcrafted.weights import Weights

    backbone = Backbone(config.backbone, thread_pool.thread_count) if config.backbone else None
    weights = read_model(config.model_file, config.preset, Weights.from_arrays)
    return _erase_types(HandcraftedModel(config, thread_pool, weights, backbone))


def _erase_types(model: Model[OutputType, GraphType, SamplesType]) -> OpaqueModel:
    """The type checker verifies here that each stage of `model` accepts the output of the previous one."""
    return cast(OpaqueModel, model)
