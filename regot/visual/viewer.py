"""Open3D's window, with keys for before, after, the residuals and each iteration."""

import ctypes
import logging
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from regot.compute import libraries
from regot.errors import RegotError
from regot.io import as_cloud
from regot.visual.scene import Layer, Scene, eye_for, side_by_side

MAX_POINTS = 1_000_000  # Of each cloud: a key still answers at once.
REFRAME = 1.3  # The camera stays where the user put it until what is shown changes size this much.
RIGHT, LEFT = 262, 263  # GLFW's codes.
NO_WINDOW = "use --screenshot FILE.png or --report FILE.html, which need none"

log = logging.getLogger("regot")


def check_display() -> None:
    """Refuse at once where no window can open: there, Open3D would wait for ever."""
    if sys.platform != "linux":
        libraries.open3d()
        return
    if not (name := os.environ.get("DISPLAY")):
        raise RegotError(f"there is no display to open a window on; {NO_WINDOW}")
    libraries.open3d()
    x11 = ctypes.CDLL("libX11.so.6")
    x11.XOpenDisplay.restype = ctypes.c_void_p
    if not (connection := x11.XOpenDisplay(None)):
        raise RegotError(f"the display {name} does not answer; {NO_WINDOW}")
    x11.XCloseDisplay(ctypes.c_void_p(connection))


def view(source: Any, target: Any, result: Any) -> None:
    """Show a `Registration` or a matrix, until the window is closed."""
    check_display()
    scene = Scene(source, target, result, MAX_POINTS)
    steps = [("before", scene.start)]
    for number, step in enumerate(scene.history, 1):
        steps.append((f"iteration {number} of {len(scene.history)}, {step.stage}", step.transform))
    steps.append(("after", scene.pose))
    after = now = len(steps) - 1
    coloured = own = False

    def go(step: int, toggle: bool = False) -> list[Layer]:
        nonlocal now, coloured
        now, coloured = step, coloured != toggle
        name, pose = steps[now]
        layers = (
            scene.by_residual(pose)
            if coloured
            else (scene.in_own_colours if own else scene.at)(pose)
        )
        log.info("Showing %s%s", name, f"; residuals {layers[0].range_text()}" if coloured else "")
        return layers

    def repaint() -> list[Layer]:
        nonlocal own, coloured
        own, coloured = not own, False
        return go(now)

    keys = {
        ord("B"): lambda: go(0),
        ord("A"): lambda: go(after),
        ord("C"): lambda: go(now, toggle=True),
        LEFT: lambda: go(max(now - 1, 0)),
        RIGHT: lambda: go(min(now + 1, after)),
    }
    title = "regot: B before, A after, C colour by residual, left and right arrows step"
    if scene.has_colours:
        keys[ord("O")] = repaint
        title += ", O own colours"
    if scene.rival is not None:
        steps.append(("the rival pose", scene.rival))
        keys[ord("V")] = lambda: go(after + 1)
        title += ", V rival pose"
    _show(title, go(after), keys)


def view_clouds(clouds: Sequence[Any]) -> None:
    """Show clouds together, where their files put them, until the window is closed."""
    check_display()
    layers = side_by_side([as_cloud(cloud, "cloud") for cloud in clouds], MAX_POINTS)
    log.info("Showing %s", ", ".join(layer.name for layer in layers))
    _show("regot", layers, {})


def _show(title: str, first: list[Layer], keys: Mapping[int, Callable[[], list[Layer]]]) -> None:
    o3d = libraries.open3d()
    if sys.platform == "linux":
        os.environ["XDG_SESSION_TYPE"] = "x11"  # GLFW then takes the display that was checked.
    window, geometry = o3d.visualization.VisualizerWithKeyCallback(), o3d.geometry.PointCloud()
    if not window.create_window(f"{title}; Q quits", 1280, 800):
        raise RegotError(f"the display cannot open an OpenGL window; {NO_WINDOW}")

    eye, framed = eye_for(first), 0.0

    def draw(layers: Sequence[Layer]) -> bool:
        nonlocal framed
        points = np.vstack([layer.points for layer in layers])
        points = np.pad(points, [(0, 0), (0, 3 - points.shape[1])])
        geometry.points = o3d.utility.Vector3dVector(points)
        geometry.colors = o3d.utility.Vector3dVector(np.vstack([layer.rgb() for layer in layers]))
        extent = float(geometry.get_axis_aligned_bounding_box().get_max_extent())
        if not framed / REFRAME < extent < framed * REFRAME:
            framed = extent
            window.clear_geometries()
            window.add_geometry(geometry)  # Fits the camera to it.
            if layers[0].points.shape[1] == 3:
                window.get_view_control().set_front(eye)
                window.get_view_control().set_up([0, 0, 1])
        return True  # Tells Open3D to draw again.

    try:
        window.get_render_option().point_size = 2.0 if len(first[0].points) > 10_000 else 4.0
        draw(first)
        for key, action in keys.items():
            window.register_key_callback(key, lambda _, action=action: draw(action()))
        while window.poll_events():  # Unlike Open3D's own loop, this one hears Ctrl-C.
            time.sleep(0.01)
    finally:
        window.destroy_window()
