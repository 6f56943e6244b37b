"""Many registrations at once: `batch` and `compare`, on one resumable runner."""

from regot.workflows.batching import BatchSummary, batch
from regot.workflows.comparing import Comparison, compare

__all__ = ["BatchSummary", "Comparison", "batch", "compare"]
