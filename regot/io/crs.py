"""What a coordinate reference system says about units."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

from regot.errors import RegotError
from regot.geometry.cloud import Cloud
from regot.io import names
from regot.io.columns import rescaled

OVERRIDE = "if the header is wrong, pass --ignore-units (ignore_units=True)"


class Unit(NamedTuple):
    name: str
    metres: float


class Summary(NamedTuple):
    name: str
    angular: bool
    horizontal: Unit | None
    height: Unit | None  # None where the CRS does not say.


def parse(wkt: str) -> Any:
    """pyproj's CRS, or None for text that it cannot read."""
    import pyproj

    try:
        return pyproj.CRS.from_user_input(wkt)
    except (pyproj.exceptions.CRSError, UnicodeError):
        return None


@lru_cache(maxsize=16)
def summary(wkt: str) -> Summary:
    crs = parse(wkt)
    if crs is None:
        return Summary("not recognised", False, None, None)
    horizontal = height = None
    for axis in crs.axis_info:
        unit = Unit(axis.unit_name, axis.unit_conversion_factor)
        if axis.direction in ("up", "down"):
            height = unit
        else:
            horizontal = unit
    return Summary(crs.name, crs.is_geographic, horizontal, height)


def declared(cloud: Cloud) -> Summary:
    """The units of the cloud's CRS, or else those in its columns' names, such as "x (mm)"."""
    if cloud.crs is not None:
        return summary(cloud.crs)
    axes = [] if rescaled(cloud) else [c for c in cloud.layout.columns if c.role == "point"]
    named = {c.key: names.meaning(c.label)[1] for c in axes if len(c.label) > 1}
    units = {axis: Unit(name, names.METRES.get(name, 1.0)) for axis, name in named.items() if name}
    return Summary("longitude and latitude", named.get(0) == "deg", units.get(0), units.get(2))


def check_units(source: Cloud, target: Cloud, *, scaled: bool) -> None:
    """Refuse declared units that no rigid motion (or similarity, if `scaled`) can relate."""
    first, second = _unit(source), _unit(target)
    if not scaled and _differ(first, second, 1e-9):
        assert first and second
        raise RegotError(
            f"{source.name}: its unit is the {first.name}, and that of {target.name} the "
            f"{second.name}; convert one, or use --motion similarity; {OVERRIDE}"
        )


def _unit(cloud: Cloud) -> Unit | None:
    name, angular, horizontal, height = declared(cloud)
    if angular:
        raise RegotError(
            f"{cloud.name}: its coordinates are degrees ({name}), not lengths; reproject it "
            f"to a map grid such as UTM, with PDAL or LAStools; {OVERRIDE}"
        )
    # The two feet differ by 2 parts in a million: much for an easting, nothing for a height.
    if _differ(horizontal, height, 1e-5):
        assert horizontal and height
        raise RegotError(
            f"{cloud.name}: the unit of x and y is the {horizontal.name}, and that of z the "
            f"{height.name}; convert the heights, with PDAL or LAStools; {OVERRIDE}"
        )
    return horizontal


def _differ(first: Unit | None, second: Unit | None, tolerance: float) -> bool:
    if first is None or second is None:
        return False
    return not math.isclose(first.metres, second.metres, rel_tol=tolerance)
