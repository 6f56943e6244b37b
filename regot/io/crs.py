"""What a coordinate reference system says about units."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from regot.errors import RegotError
from regot.geometry.cloud import Cloud
from regot.geometry.poses import compose
from regot.io import names
from regot.io.columns import rescaled
from regot.io.files import FormatError

OVERRIDE = "if the header is wrong, pass --ignore-units (ignore_units=True)"


class Unit(NamedTuple):
    name: str
    metres: float


class Declared(NamedTuple):
    name: str
    angular: bool
    horizontal: Unit | None
    height: Unit | None  # None where the CRS does not say.


METRE = Unit("metre", 1.0)


def parse(wkt: str) -> Any:
    """pyproj's CRS, or None for text that it cannot read."""
    import pyproj

    try:
        return pyproj.CRS.from_user_input(wkt)
    except (pyproj.exceptions.CRSError, UnicodeError):
        return None


@lru_cache(maxsize=16)
def summary(wkt: str) -> Declared:
    crs = parse(wkt)
    if crs is None:
        return Declared("not recognised", False, None, None)
    horizontal = height = None
    for axis in crs.axis_info:
        unit = Unit(axis.unit_name, axis.unit_conversion_factor)
        if axis.direction in ("up", "down"):
            height = unit
        else:
            horizontal = unit
    return Declared(crs.name, crs.is_geographic, horizontal, height)


def declared(cloud: Cloud) -> Declared:
    """The units of the cloud's CRS, or else its format's, or those in names such as "x (mm)"."""
    if cloud.crs is not None:
        return summary(cloud.crs)
    if cloud.layout.in_metres and not rescaled(cloud):
        return Declared("none", False, METRE, METRE)
    axes = [] if rescaled(cloud) else [c for c in cloud.layout.columns if c.role == "point"]
    named = {c.key: names.meaning(c.label)[1] for c in axes if len(c.label) > 1}
    units = {axis: Unit(name, names.METRES.get(name, 1.0)) for axis, name in named.items() if name}
    return Declared("longitude and latitude", named.get(0) == "deg", units.get(0), units.get(2))


def as_wkt(crs: Any) -> str:
    """The first version of WKT, which LAS specifies, if it can express the system."""
    with suppress(RuntimeError):
        return crs.to_wkt("WKT1_GDAL") or crs.to_wkt()
    return crs.to_wkt()


def in_unit(crs: Any, unit: Unit) -> str:
    """WKT for the same system, with its coordinates in `unit`."""
    if not any(abs(a.unit_conversion_factor / unit.metres - 1) > 1e-9 for a in crs.axis_info):
        return as_wkt(crs)

    described = {"type": "LinearUnit", "name": unit.name, "conversion_factor": unit.metres}

    def change(system: dict[str, Any]) -> dict[str, Any]:
        system.pop("id", None)
        system["name"] = f"{system.get('name', 'unknown')}, in {unit.name}"
        for axis in system.get("coordinate_system", {}).get("axis", ()):
            axis["unit"] = described
        for part in filter(None, [system.get("source_crs"), *system.get("components", ())]):
            change(part)
        return system

    return as_wkt(type(crs).from_json_dict(change(crs.to_json_dict())))


def in_metres(cloud: Cloud) -> tuple[Cloud, Unit | None]:
    """The cloud for a format that is in metres by definition, and the unit that it has left."""
    _, angular, unit, height = declared(cloud)
    if angular or _differ(unit, height, 1e-5):
        kind = "degrees" if angular else "two units"
        raise FormatError(f"this format is in metres, and the cloud in {kind}", "write .laz")
    if unit is None or not _differ(unit, METRE, 1e-9):
        return cloud, None
    scaled = cloud.transformed(compose(np.eye(cloud.dim) * unit.metres))
    crs = cloud.crs and in_unit(parse(cloud.crs), METRE)
    layout = replace(scaled.layout, crs_lapsed=cloud.layout.crs_lapsed)
    return scaled._with(crs=crs, layout=layout), unit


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
    return bool(first and second and abs(first.metres / second.metres - 1) > tolerance)
