"""From a scan as it was given to the little that is held of it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from regot import arguments
from regot.engine.motions import Motion
from regot.geometry.cloud import Cloud, Layout
from regot.geometry.colour import brightness_of, channel_names
from regot.geometry.poses import move
from regot.multiway.inputs import Source
from regot.prepare.attributes import Attributes
from regot.prepare.frames import Frame
from regot.prepare.points import search_scan, usable
from regot.prepare.scan import Scan

KEPT_POINTS = 250_000  # Of each scan: 6 MB, and still some thirty to each voxel that is judged.


class Kept(NamedTuple):
    scan: Scan
    start: np.ndarray  # The rough pose to which it was moved.


@dataclass(frozen=True, eq=False)
class Reading:
    source: Source
    start: np.ndarray | None
    like: Cloud  # Whose dimension and unit it must have.
    motion: Motion
    colour: Any
    ignore_units: bool

    def kept(self) -> Kept:
        cloud = self.source.sample()
        arguments.clouds(cloud, self.like, False, self.ignore_units)
        colour = arguments.colour_of(self.colour, cloud)
        if self.start is None:
            return Kept(kept_scan(cloud, colour), np.eye(cloud.dim + 1))
        centre = Frame.around(usable(cloud, None, KEPT_POINTS)[0]).centre
        start = arguments.start(self.start, self.motion, centre)
        return Kept(kept_scan(cloud, colour, start), start)


def stand_in(cloud: Cloud) -> Cloud:
    """A few points that declare the same dimension and units."""
    own, few = cloud.layout, Cloud(cloud.points[:4], crs=cloud.crs, name=cloud.name)
    return few._with(layout=Layout(own.columns, motion=own.motion, in_metres=own.in_metres))


def kept_scan(
    cloud: Cloud,
    colour: str | None,
    start: np.ndarray | None = None,
    most: int | None = KEPT_POINTS,
) -> Scan:
    """All that is held of a cloud, moved to its rough pose if it has one."""
    station = cloud.stations[0].pose[:-1, -1] if len(cloud.stations) == 1 else None
    if cloud.faces is None and (start is not None or len(cloud) > (most or len(cloud))):
        points, _, rows = usable(cloud, None, most)
        cloud = Attributes(cloud.fields, None, rows).on(points.view())
    if start is not None:
        cloud = cloud.transformed(start)
        station = start[:-1, -1] if station is None else move(station, start)
    scan = search_scan(cloud)
    return replace(scan, attributes=_shades(scan, colour), station=station)


def _shades(scan: Scan, colour: str | None) -> Attributes:
    """Its colours, which a report shows, and the field that `colour` may stand for."""
    if not scan.attributes.fields:
        return Attributes()
    cloud = scan.attributes.on(scan.cloud.points)
    fields = {name: cloud.fields[name].copy() for name in channel_names(cloud)}
    for name in ("colour", "intensity") if colour == "auto" else (colour,) if colour else ():
        by_channels = name == "colour" and name not in cloud.fields
        if not by_channels and (values := brightness_of(cloud, name)) is not None:
            fields[name] = values.astype(np.float32)
    return Attributes(fields)
