"""Numba decorators, with the package's compiler options and cache directory."""

import os
import sys
import tempfile
import threading
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., object])
Scalar = Any  # Numba mixes Python and NumPy scalars, which their type stubs do not allow.

_PACKAGE = __name__.partition(".")[0]
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Reassociation lets reductions vectorise. NaN and infinity keep IEEE semantics, because they mark missing depth.
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
    # Each kernel gets a private copy of its callees. With shared copies, floating-point rounding would depend on
    # whether this process compiled a callee or loaded it from the cache.
    "forceinline": True,
}
_CACHE_DIRECTORY_LOCK = threading.Lock()  # CACHE_DIR is global, and two threads may import modules concurrently
_numba: Any = numba  # its type stubs lack the options and settings used here


class _KernelCache(FunctionCache):
    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Unlike the base class, do not import Numba's compiler registries. That takes most of a cached start."""
        rtsys.initialize(target_context)
        return self._load_overload(signature, target_context)


def kernel(function: Function, **options: bool) -> Function:
    """Decorate a function that Python calls. It is compiled on first use, cached on disk and releases the GIL."""
    dispatcher = _numba.njit(no_cfunc_wrapper=True, **_OPTIONS, **options)(function)
    if _numba.config.DISABLE_JIT:
        return function
    with _CACHE_DIRECTORY_LOCK:
        previous_directory = _numba.config.CACHE_DIR
        _numba.config.CACHE_DIR = str(_get_cache_root() / _compute_source_checksum(function.__module__))
        try:
            dispatcher._cache = _KernelCache(function)
        finally:
            _numba.config.CACHE_DIR = previous_directory
    return cast(Function, dispatcher)


def noalloc_kernel(function: Function) -> Function:
    """Decorate a kernel that neither allocates nor returns arrays. It compiles faster, without reference counting."""
    return kernel(function, _nrt=False)


def subroutine(function: Function, **options: bool) -> Function:
    """Decorate a function that only compiled code may call. It is cached as part of its callers."""
    return cast(Function, _numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS, **options)(function))


def noalloc_subroutine(function: Function) -> Function:
    """Decorate a subroutine that allocates no arrays, and can therefore skip reference counting."""
    return subroutine(function, _nrt=False)


@cache
def _get_cache_root() -> Path:
    """Return the user's cache directory, or a private temporary directory if that is read-only."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for root in (
        Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache, _PACKAGE),
        Path(tempfile.gettempdir(), f"{_PACKAGE}-{os.getuid()}"),
    ):
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError:
            continue
        if root.stat().st_uid == os.getuid() and os.access(root, os.W_OK):  # the cache contains executable code
            return root
    return Path(tempfile.mkdtemp(prefix=_PACKAGE))


@cache
def _compute_source_checksum(module_name: str) -> str:
    """Hash a module and its transitive imports. Numba's own cache key ignores subroutines in other files."""
    module_names = [module_name]
    for name in module_names:
        imported = {_get_defining_module(value) for value in vars(sys.modules[name]).values()}
        module_names += sorted(other for other in imported if other.startswith(_PACKAGE) and other not in module_names)
    source = b"".join(Path(str(sys.modules[name].__file__)).read_bytes() for name in module_names)
    return f"{zlib.crc32(source):08x}"


def _get_defining_module(value: object) -> str:
    """Return the module name of `value`, or "" for a class other than a named tuple, which kernels cannot use."""
    if isinstance(value, type) and not issubclass(value, tuple):
        return ""
    return value.__name__ if isinstance(value, ModuleType) else str(getattr(value, "__module__", ""))
