"""Object ids that fit a 16-bit label image."""

from collections.abc import Container

MAX_ID = 65535


class IdAllocator:
    """Counts from 1 to `MAX_ID` and wraps around, so that an id is reused as late as possible."""

    def __init__(self) -> None:
        self.last_id = 0

    def allocate_id(self, used_ids: Container[int]) -> int:
        """Return the next id that is not in `used_ids`, which must hold fewer than `MAX_ID` ids."""
        self.last_id = self.last_id % MAX_ID + 1
        while self.last_id in used_ids:
            self.last_id = self.last_id % MAX_ID + 1
        return self.last_id
