"""glibc malloc settings. They are process-wide, so only executables apply them. Does not import ROS."""

import ctypes

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def retain_freed_memory() -> None:
    """Keep freed image buffers in the heap: page faults on reallocating them cost a sixth of the CPU time."""
    _call_mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    _call_mallopt(_M_TRIM_THRESHOLD, 64 << 20)


def use_single_arena() -> None:
    """Make all threads share one malloc arena, trading lock contention for memory. Call before starting threads."""
    _call_mallopt(_M_ARENA_MAX, 1)


def release_free_memory() -> None:
    """Return the free heap pages to the system, such as those that loading the model and the kernels used."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)


def _call_mallopt(option: int, value: int) -> None:
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(option, value)
