"""One registration as one HTML page."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from regot.api import inspect
from regot.io import as_cloud
from regot.io.files import FilePath
from regot.measure.inspection import Inspection
from regot.visual import figures, summary
from regot.visual.deviation_map import limit_of, map_of
from regot.visual.page import write_page
from regot.visual.scene import Scene

if TYPE_CHECKING:
    from regot.result import Registration


def write_report(
    path: FilePath,
    source: Any,
    target: Any,
    result: "Registration",
    *,
    deviations: bool | Inspection = False,
    tolerance: float | None = None,
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Write a page that needs no network, of under 10 MB whatever the clouds' size.

    Args:
        deviations: Add the signed deviations.
        tolerance: Also hold them to ± this.
        settings: Names and values to list on the page.
    """
    source, target = as_cloud(source, "source"), as_cloud(target, "target")
    inspection = deviations if isinstance(deviations, Inspection) else None
    if inspection is None and (deviations or tolerance is not None):
        inspection = inspect(source, target, result, tolerance)
    # The map of deviations takes its room in the page from the other views.
    max_points = figures.MAX_POINTS if inspection is None else figures.MAX_POINTS * 3 // 4
    scene = Scene(source, target, result, max_points)
    if scene.has_colours:  # So do two more layers, beside the five.
        max_points = max_points * 5 // 7
        scene = Scene(source, target, result, max_points)
    poses = {"Transform": result.transform, "Rival pose": result.alternative}
    write_page(
        path,
        "registration.html",
        source=source,
        target=target,
        result=result,
        scene=scene,
        max_points=max_points,
        pose_facts=summary.pose_facts(result),
        fit_facts=summary.fit_facts(result),
        views=figures.views_of(scene),
        convergence=figures.convergence(result) if result.history else None,
        divergence=figures.divergence(result)
        if result.history and result.shared_divergences
        else None,
        histogram=figures.histogram_of(scene),
        matrices={
            name: summary.matrix_text(pose) for name, pose in poses.items() if pose is not None
        },
        inspected=inspection and _inspected(inspection, scene, result.unit),
        settings=settings or {},
    )


def _inspected(inspection: Inspection, scene: Scene, unit: str | None) -> dict[str, Any]:
    signed = inspection.measured.signed
    limit = limit_of(inspection) if len(signed) else 0.0
    return {
        "outcome": inspection.outcome,
        "words": inspection.outcome and summary.outcome_text(inspection, unit),
        "facts": summary.deviation_facts(inspection, unit),
        "spots": summary.spot_texts(inspection, unit),
        "map": figures.deviations_of(scene, map_of(scene, inspection, figures.MAX_POINTS)),
        "histogram": figures.deviation_histogram(inspection, scene.unit) if len(signed) else None,
        "limit": limit,
        "clipped": int((abs(signed) > limit).sum()),
    }
