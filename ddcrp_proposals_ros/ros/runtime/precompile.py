"""Loading and compilation of the kernels before the first frame."""

import json
import os
import subprocess
import sys
import threading
from contextlib import ExitStack

from ...core.compilation import on_compile
from ...core.presets import uses_cell_model
from ...core.proposer import Proposer
from ..config import NodeConfig

_SAMPLING_ONLY = "sampling"


class _CacheMissError(Exception):
    pass


def warm_up_kernels(config: NodeConfig) -> None:
    """Load or compile the kernels that `config` needs."""
    Proposer(**config.get_proposer_settings()).warm_up(config.use_depth)
    if config.fixed_frame:
        from ...core.mapping import SceneMap

        SceneMap.warm_up()


def load_cached_kernels(config: NodeConfig) -> bool:
    """Warm up, but return False at the first cache miss: compiling even one kernel would retain 80 MB."""

    def abort_compilation() -> None:
        raise _CacheMissError

    try:
        with on_compile(abort_compilation):
            warm_up_kernels(config)
    except _CacheMissError:
        return False
    return True


def precompile_kernels(config: NodeConfig) -> None:
    """Fill the disk cache from subprocesses, because LLVM retains 150 MB until its process exits.

    Blocks until that is done. If it fails, the kernels compile on first use.
    """
    arguments = [json.dumps(vars(config))]
    if config.threads > 1 and uses_cell_model(config):
        arguments.append(_SAMPLING_ONLY)
    with ExitStack() as stack:
        commands = [[sys.executable, "-m", __name__, argument] for argument in arguments]
        processes = [
            stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL))
            for command in commands
        ]
        for process in processes:
            process.wait()


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the parent's end of the pipe closes
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if sys.argv[1] == _SAMPLING_ONLY:
        from ...core.learned.precompile import compile_sampling_kernels

        compile_sampling_kernels()
    else:
        warm_up_kernels(NodeConfig.from_settings(**json.loads(sys.argv[1])))
