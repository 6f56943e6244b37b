"""One registration as one HTML page."""

from typing import TYPE_CHECKING, Any

from regot.io import as_cloud
from regot.io.files import FilePath
from regot.visual import figures
from regot.visual.page import write_page
from regot.visual.scene import Scene
from regot.visual.summary import facts, matrix_text

if TYPE_CHECKING:
    from regot.result import Registration


def write_report(path: FilePath, source: Any, target: Any, result: "Registration") -> None:
    """Write a page that needs no network, of under 10 MB whatever the clouds' size."""
    source, target = as_cloud(source, "source"), as_cloud(target, "target")
    scene = Scene(source, target, result, figures.MAX_POINTS)
    poses = {"Transform": result.transform, "Rival pose": result.alternative}
    write_page(
        path,
        "registration.html",
        source=source,
        target=target,
        result=result,
        scene=scene,
        max_points=figures.MAX_POINTS,
        facts=facts(result),
        views=figures.views_of(scene),
        convergence=figures.convergence(result) if result.history else None,
        histogram=figures.histogram_of(scene),
        matrices={name: matrix_text(pose) for name, pose in poses.items() if pose is not None},
    )
