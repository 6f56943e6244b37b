"""Optimal transport between point clouds in any dimension, for the cost |x − y|²."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Divergence": "sinkhorn",
    "ExactPlan": "exact_solver",
    "HDGaussian": "gaussian",
    "Plan": "plan",
    "exact": "exact_solver",
    "gradient_flow": "flows",
    "intrinsic_dimension": "gaussian",
    "min_swgg": "sliced",
    "sinkhorn_divergence": "sinkhorn",
    "swgg": "sliced",
    "swgg_geodesic": "sliced",
    "wasserstein_to_line": "sliced",
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"regot.transport.{_HOMES[name]}"), name)
