"""The model in files of formats 1 and 2: SLIC superpixels, hand-crafted features and an optional U-Net."""

from collections.abc import Callable

from ...arrays import Array
from ...config import Config
from ...frame import Frame
from ...geometry.frame_geometry import FrameGeometry
from ...mlp import Mlp
from ...ranking import ScoredCandidates
from ...sample_prompts import SamplePromptModel
from ...superpixels.extraction import Superpixels, extract_superpixels
from ...threads import ThreadPool
from ...timing import timed_stage
from ..boundary_likelihood import SamplingParameters
from ..multiscale import EvaluatedSamples, MultiscaleGraph, MultiscaleModel, MultiscaleSamples
from .extraction.embeddings import prepend_embeddings, project_features
from .extraction.pixel_network import NetworkOutput
from .extraction.superpixel_graph import build_superpixel_graph
from .regions import has_depth
from .scales import Scale, build_finest_scale, sample_scales
from .weights import Weights


class HandcraftedModel(MultiscaleModel[Scale]):
    """Implements `presets.Model`. `backbone` maps an image to patch features, and only `accurate` has one."""

    preselection_factor = 3

    def __init__(
        self,
        config: Config,
        thread_pool: ThreadPool,
        weights: Weights,
        backbone: Callable[[Array], Array] | None = None,
    ) -> None:
        super().__init__(config, thread_pool, weights.region, weights.rescoring)
        self.weights, self.backbone = weights, backbone
        self.pair_network: Mlp | None = weights.pair_network

    @timed_stage("superpixels")
    def process_pixels(self, geometry: FrameGeometry) -> tuple[Superpixels, NetworkOutput | None]:
        """Run SLIC and the pixel network concurrently. A format-1 model has no network."""
        frame, network = geometry.frame, self.weights.pixel_network
        return self.thread_pool.run(
            lambda: extract_superpixels(frame, self.config, self.thread_pool),
            lambda: network(frame.rgb) if network else None,
        )

    @timed_stage("features")
    def build_graph(
        self, frame: Frame, superpixels: Superpixels, network_output: NetworkOutput | None
    ) -> MultiscaleGraph[Scale]:
        """Return the superpixel graph with its edge logits."""
        regions = build_superpixel_graph(frame, superpixels, network_output, self.thread_pool)
        if self.backbone:
            grid = project_features(self.backbone(frame.rgb), self.weights.projection)
            regions = prepend_embeddings(regions, frame.shape, grid)
        finest_scale = build_finest_scale(regions, self.weights.fine, self.thread_pool)
        return MultiscaleGraph(finest_scale, superpixels.areas, has_depth(regions))

    def sample_scales(
        self,
        scale: Scale,
        biases: Array,
        parameters: SamplingParameters,
        area_range: tuple[float, float],
        rng_state: Array,
    ) -> MultiscaleSamples:
        """Draw one sample per bias, with edge logits from the coarse MLP."""
        return sample_scales(scale, biases, parameters, self.weights.coarse, area_range, rng_state)

    def build_prompt_model(
        self, superpixels: Superpixels, samples: EvaluatedSamples, scored: ScoredCandidates
    ) -> SamplePromptModel:
        return SamplePromptModel(superpixels, samples.partitions, scored, scores_are_probabilities=True)
