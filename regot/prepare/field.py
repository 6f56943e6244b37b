"""A sensor's field of view, as the cones of directions in which it has no ray."""

import numpy as np

ALL_ROUND = 0.98  # A field that comes this near a direction has no edge there.
SIDES = 24  # Of the outline of a camera's field.
WIDEST_BLIND = 0.4  # The cosine of a blind cone's angle. A wider one is the sky, which was watched.
NUDGES = 0.25, 0.15, 0.08, 0.04, 0.02  # In radians.

_AROUND = np.delete(np.indices((3, 3, 3)).reshape(3, -1).T - 1.0, 13, axis=0)
_AROUND /= np.linalg.norm(_AROUND, axis=1, keepdims=True)


def field_of(rays: np.ndarray) -> np.ndarray:
    """Of (3, n) unit rays in their principal axes: rows of a direction, and their most along it."""
    if rays[2].min() * rays[2].max() > 0:  # A camera, whose frame need not be square with the axes.
        angles = np.arange(SIDES) * (2 * np.pi / SIDES)
        ways = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(SIDES)])
        ways = np.vstack([ways, [0, 0, -np.sign(rays[2, 0])]])
    else:
        ways = np.vstack([np.eye(3), -np.eye(3), *_blind_cones(rays)])
    bounds = (ways @ rays).max(axis=1)
    return np.column_stack([ways, bounds])[bounds < ALL_ROUND]


def _blind_cones(rays: np.ndarray) -> list[np.ndarray]:
    """The axes of the two at a scanner's poles. In a narrow place, no principal axis is near."""
    bounds = (_AROUND @ rays).max(axis=1)
    first = bounds.argmin()
    second = np.where(_AROUND @ _AROUND[first] < -0.5, bounds, np.inf).argmin()
    cones = (_widened(_AROUND[k], rays) for k in (first, second) if bounds[k] > WIDEST_BLIND)
    return [axis for axis in cones if (axis @ rays).max() > WIDEST_BLIND]


def _widened(axis: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """The direction near `axis` that is farthest from any ray."""
    rays = rays[:, axis @ rays > 0]
    for nudge in NUDGES:
        ways = axis + nudge * _AROUND
        ways /= np.linalg.norm(ways, axis=1, keepdims=True)
        axis = ways[(ways @ rays).max(axis=1).argmin()]
    return axis
