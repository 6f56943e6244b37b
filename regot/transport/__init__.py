"""Optimal transport between point clouds in any dimension, for the cost |x − y|²."""

from regot.transport.exact_solver import ExactPlan, exact
from regot.transport.flows import gradient_flow
from regot.transport.gaussian import HDGaussian, intrinsic_dimension
from regot.transport.plan import Plan
from regot.transport.sinkhorn import Divergence, sinkhorn_divergence
from regot.transport.sliced import min_swgg, swgg, swgg_geodesic, wasserstein_to_line

__all__ = [
    "Divergence",
    "ExactPlan",
    "HDGaussian",
    "Plan",
    "exact",
    "gradient_flow",
    "intrinsic_dimension",
    "min_swgg",
    "sinkhorn_divergence",
    "swgg",
    "swgg_geodesic",
    "wasserstein_to_line",
]
