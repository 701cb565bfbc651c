"""The parameters of `segment`."""

from dataclasses import dataclass, replace
from typing import Any

from ..parameters import build_config, declare_parameter


@dataclass(frozen=True)
class SegmentationConfig:
    """Create with `from_settings(name=value, ...)`. The defaults were tuned on the BSDS500 training images."""

    model: str = declare_parameter(
        "rddcrp", "ddcrp: each table is a region. rddcrp: tables are grouped into regions.", choices=("ddcrp", "rddcrp")
    )
    window: int = declare_parameter(1, "Window size a: the maximum length of a link, in hops.", 0, 2**31 - 1)
    links: str = declare_parameter(
        "window",
        "Link weights: uniform within the window, or from the learned boundary model.",
        choices=("window", "learned"),
    )
    seed: int = declare_parameter(0, "Seed of the sampler.", 0, 2**31 - 1)
    threads: int = declare_parameter(2, "Maximum number of threads per image.", 1, 64)

    superpixels: int = declare_parameter(1000, "Approximate number of superpixels.", 1, 4000)
    compactness: float = declare_parameter(8.0, "SLIC's weight of position against colour.", 0.1, 1000.0)
    log_alpha: float = declare_parameter(-18.0, "Log of the prior weight of a self-link.", -50.0, 50.0)
    log_gamma: float = declare_parameter({"rddcrp": 6000.0}, "Log of the prior weight of a new region.", -1e6, 1e6)
    concentration: float = declare_parameter(
        42.0, "Dirichlet pseudo-count lambda per bin. Larger values give fewer regions.", 1e-3, 1e4
    )
    link_sharpness: float = declare_parameter(8.0, "Exponent applied to the probabilities of learned links.", 0.0, 20.0)
    tempering: float = declare_parameter(
        0.03, "With learned links, the exponent of the likelihood and of gamma.", 0.0, 1.0
    )
    chains: int = declare_parameter(8, "Number of independent Markov chains.", 1, 100)
    burn_in: int = declare_parameter({"ddcrp": 3, "rddcrp": 1}, "Sweeps discarded at the start of a chain.", 0, 100_000)
    samples: int = declare_parameter(1, "Sweeps kept from each chain.", 1, 1000)

    @classmethod
    def from_settings(cls, **values: Any) -> "SegmentationConfig":
        """Raise ValueError for an unknown name, an invalid value, or a parameter that the model does not use."""
        config = build_config(cls, values, selector="model")
        if config.links == "learned":
            return config
        unused: dict[str, Any] = dict.fromkeys(("link_sharpness", "tempering"))
        for name in unused:
            if values.get(name) is not None:
                raise ValueError(f"{name} is not used by links '{config.links}', only by learned")
        return replace(config, **unused)

    @property
    def likelihood_power(self) -> float:
        """The likelihood's exponent. Untempered, the pixel counts would dominate the weights of learned links."""
        return self.tempering if self.links == "learned" else 1.0
