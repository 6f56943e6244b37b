"""The residuals that `icp` offers by name."""

from collections.abc import Callable

from regot.engine.motions import Motion
from regot.engine.residuals import GaussNewton, PointToPoint, Residual, Term
from regot.engine.surfaces import ToSurface
from regot.geometry.cloud import Cloud

# Each term is made from the source, the target, and how many neighbours a normal is fitted to.
RESIDUALS: dict[str, tuple[Callable[[Cloud, Cloud, int], Term], ...]] = {
    "point": (),  # It has a closed form.
    "plane": (ToSurface.plane,),
    "gicp": (ToSurface.generalised,),
}
COLOUR = "colour"  # It takes a field besides, and coarse fits first: see `coloured.py`.


def residual_for(
    name: str, source: Cloud, target: Cloud, motion: Motion, neighbours: int
) -> Residual:
    terms = [make(source, target, neighbours) for make in RESIDUALS[name]]
    return GaussNewton(motion.twists, terms) if terms else PointToPoint(motion)
