from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.core.learned.precompile import compile_sampling_kernels
from ddcrp_proposals_ros.core.learned.scales import build_scale, sample_scales


def test_precompiled_signature_is_the_one_that_frames_use():
    compile_sampling_kernels()
    Proposer().warm_up()
    assert len(sample_scales.signatures) == len(build_scale.signatures) == 1
