"""Frame rates, latency and drop counts for diagnostics."""

import statistics
import time
from collections import deque

from ..subscription import AdaptiveSubscription


class RateMonitor:
    """The frame thread records frames; the executor collects the statistics."""

    def __init__(self, image_subscription: AdaptiveSubscription) -> None:
        self.failed_count = 0
        self.loss_fraction = 0.0  # frames lost in transport, over the last collection interval
        self._subscription = image_subscription
        self._processed_count = 0
        self._latencies: deque[float] = deque(maxlen=30)
        self._previous_counters = time.monotonic(), 0, 0, 0

    def record_frame(self, arrival_time: float) -> None:
        """Count a processed frame that arrived at `arrival_time`, on the monotonic clock."""
        self._processed_count += 1
        self._latencies.append(time.monotonic() - arrival_time)

    def collect_statistics(self) -> dict[str, str]:
        """Return the diagnostic values. Rates cover the interval since the previous call."""
        subscription = self._subscription
        counters = time.monotonic(), subscription.received_count, subscription.lost_count, self._processed_count
        duration, received, lost, processed = (
            current - previous for current, previous in zip(counters, self._previous_counters)
        )
        self._previous_counters = counters
        self.loss_fraction = lost / max(1, lost + received)
        return {
            "image topic": subscription.topic,
            "image publishers": str(subscription.publisher_count),
            "input rate (Hz)": f"{received / duration:.1f}",
            "output rate (Hz)": f"{processed / duration:.1f}",
            "latency (ms)": f"{1000 * statistics.median(self._latencies.copy() or [0]):.1f}",
            "frames received": str(subscription.received_count),
            "frames processed": str(self._processed_count),
            "frames dropped": str(subscription.received_count - self._processed_count - self.failed_count),
            "frames bad": str(self.failed_count),
            "frames lost in transport": str(subscription.lost_count),
        }
