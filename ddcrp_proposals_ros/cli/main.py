"""The entry point: argument parsing, dispatch and error reporting."""

import argparse
import os
import signal
import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from .. import __version__
from ..ros.allocator import retain_freed_memory
from .interrupts import install_interrupt_handlers
from .streams import discard_stream, tolerate_closed_pipes

# Only the selected command's module is imported, to keep start-up fast.
COMMANDS = {
    "propose": "Rank the objects in an image, a directory or a bag.",
    "scene": "List the objects in a posed RGB-D recording, each once.",
    "segment": "Segment whole images into regions.",
    "bag": "Write the node's topics for every frame of a recording.",
    "play": "Publish a bag or a directory of frames as a camera would.",
    "eval": "Evaluate proposals or segmentations against labelled data.",
    "train": "Fit a model to labelled data.",
    "train-pixels": "Fit the pixel network that `train` builds on.",
    "generate": "Render labelled table-top scenes for training.",
}


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Omit the usage text, which is long enough to hide the message."""
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments` (default: `sys.argv[1:]`), and return its exit status."""
    install_interrupt_handlers()
    retain_freed_memory()
    sys.setswitchinterval(1e-4)  # by default a thread that returns from a kernel waits up to 5 ms for the GIL
    # OpenCV and FFmpeg would log, once per frame, errors that the commands report in one line.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    try:
        args = _parse_arguments(sys.argv[1:] if arguments is None else list(arguments))
        writes_files = any(getattr(args, name, None) for name in ("out", "output", "video"))
        with tolerate_closed_pipes(include_stdout=writes_files):
            exit_status = args.run(args) or 0
            sys.stdout.flush()
        return exit_status
    except KeyboardInterrupt:
        exit_status = _report_error("interrupted", 128 + signal.SIGINT)
        if threading.active_count() > 1:  # the interpreter would join threads that are in a kernel or the compiler
            os._exit(exit_status)
        return exit_status
    except BrokenPipeError:  # as after `| head`, when stdout is the only output
        discard_stream(sys.stdout)
        return 128 + signal.SIGPIPE
    except ModuleNotFoundError as error:
        return _report_error(f"this command needs the Python package '{error.name}', which is not installed")
    except MemoryError:
        return _report_error("out of memory")
    except OSError as error:
        return _report_error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ValueError as error:
        return _report_error(str(error))


def _parse_arguments(arguments: list[str]) -> argparse.Namespace:
    description = "Object proposals from a distance dependent Chinese restaurant process."
    parser = _ArgumentParser(prog="ddcrp", description=description)
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if arguments[:1] == [name]:
            module = import_module(f".{name.replace('-', '_')}", __package__)
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    return parser.parse_args(arguments)


def _report_error(message: str, exit_status: int = 1) -> int:
    print("ddcrp:", " ".join(message.splitlines()), file=sys.stderr)
    return exit_status
