"""The CRS of a LAS file, which is WKT, GeoTIFF keys, or both."""

import re
import struct
from contextlib import suppress
from functools import lru_cache
from typing import Any

import laspy

from regot.io import crs as systems
from regot.io.text import decode

WKT, KEYS, DOUBLES, STRINGS = 2112, 34735, 34736, 34737  # Record IDs.
MODEL, GEOGRAPHIC, PROJECTED, LINEAR_UNIT, VERTICAL, VERTICAL_UNIT = (
    1024,
    2048,
    3072,
    3076,
    4096,
    4099,
)
MODEL_PROJECTED, MODEL_GEOGRAPHIC = 1, 2
EPSG_CODES = range(1024, 32767)
UNITS = {9001: ("metre", 1.0), 9002: ("foot", 0.3048), 9003: ("US survey foot", 1200 / 3937)}
DEGREES = (
    'GEOGCS["user-defined",DATUM["unknown",SPHEROID["unknown",6378137,298.257223563]],'
    'PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]]'
)


Records = list[tuple[int, str, bytes]]  # The ID, description and data of each.


def _is_crs(record: Any) -> bool:
    return record.user_id == "LASF_Projection" or (record.user_id, record.record_id) == (
        "liblas",
        WKT,
    )


def read(header: Any) -> tuple[str | None, Records]:
    """The CRS as WKT, and the records that it came from."""
    found = [record for record in (*header.vlrs, *(header.evlrs or ())) if _is_crs(record)]
    data = {record.record_id: bytes(record.record_data_bytes()) for record in reversed(found)}
    wkt: str | None = decode(data.get(WKT, b"")).strip("\0 \n")
    if not re.match(r"\w+\s*\[", wkt or ""):
        wkt = _from_keys(data[KEYS]) if KEYS in data else None
    descriptions = {record.record_id: record.description for record in found}
    return wkt, [(key, descriptions[key], value) for key, value in sorted(data.items())]


@lru_cache(maxsize=16)
def _from_keys(data: bytes) -> str | None:
    """WKT for GeoTIFF keys. A projection with no EPSG code becomes a local system of its unit."""
    entries = struct.iter_unpack("<4H", data[8 : len(data) // 8 * 8])
    keys = {key: value for key, place, _, value in entries if place == 0}

    def registered(key: int) -> Any:
        return systems.parse(f"EPSG:{keys[key]}") if keys.get(key, 0) in EPSG_CODES else None

    if keys.get(MODEL, MODEL_PROJECTED if PROJECTED in keys else 0) == MODEL_PROJECTED:
        wkt = _in_unit(registered(PROJECTED), keys.get(LINEAR_UNIT), 'LOCAL_CS["user-defined",{}]')
    elif crs := registered(GEOGRAPHIC):
        wkt = _wkt(crs)
    else:
        wkt = DEGREES if keys.get(MODEL) == MODEL_GEOGRAPHIC else None
    height = registered(VERTICAL)
    height = height if height is not None and height.is_vertical else None
    unknown = 'VERT_CS["height",VERT_DATUM["unknown",2005],{}]'
    if wkt and (vertical := _in_unit(height, keys.get(VERTICAL_UNIT), unknown)):
        name = " + ".join(part.split('"')[1] for part in (wkt, vertical))
        compound = f'COMPD_CS["{name}",{wkt},{vertical}]'
        same = (
            height is None and systems.summary(wkt).horizontal == systems.summary(vertical).height
        )
        return compound if not same and systems.parse(compound) is not None else wkt
    return wkt


def _in_unit(crs: Any, code: int | None, unregistered: str) -> str | None:
    """The system with the unit that a key gives it, which overrules its own."""
    if code not in UNITS:
        return None if crs is None else _wkt(crs)
    name, metres = UNITS[code]
    unit = f'UNIT["{name}",{metres!r}]'
    if crs is None:
        return unregistered.format(unit)
    if abs(crs.axis_info[0].unit_conversion_factor / metres - 1) < 1e-9:
        return _wkt(crs)
    described = crs.to_json_dict()
    described.pop("id", None)
    for axis in described.get("coordinate_system", {}).get("axis", ()):
        axis["unit"] = {"type": "LinearUnit", "name": name, "conversion_factor": metres}
    return _wkt(type(crs).from_json_dict(described))


def _wkt(crs: Any) -> str:
    """The first version of WKT, which LAS specifies, if it can express the system."""
    with suppress(RuntimeError):
        return crs.to_wkt("WKT1_GDAL") or crs.to_wkt()
    return crs.to_wkt()


def write(header: Any, crs: str | None, recorded: Records | None) -> None:
    """Replace the header's CRS, by the records that it was read from where they will do."""
    for records in (header.vlrs, header.evlrs or []):
        records[:] = [record for record in records if not _is_crs(record)]
    if crs is None:
        return
    found = list(recorded or ())
    kinds, parsed = {key for key, _, _ in found}, None
    modern = header.version.minor >= 4
    if WKT not in kinds and (not found or (modern and "user-defined" not in crs)):
        parsed = None if "[" in crs else systems.parse(crs)  # It may be a name, as EPSG:32633 is.
        found = [(WKT, "WKT", (crs if parsed is None else _wkt(parsed)).encode() + b"\0")]
    if not modern and KEYS not in kinds:
        found += _to_keys(systems.parse(crs))
    header.vlrs.extend(laspy.VLR("LASF_Projection", *record) for record in found)
    header.global_encoding.wkt = modern and any(key == WKT for key, _, _ in found)


def _to_keys(crs: Any) -> Records:
    """GeoTIFF keys, which are all that older readers know, for a system with EPSG codes."""
    keys = {}
    for part in [] if crs is None else crs.sub_crs_list or [crs]:
        if code := (part.source_crs if part.is_bound else part).to_epsg():
            if part.is_vertical:
                keys[VERTICAL] = code
            elif part.is_projected:
                keys |= {MODEL: MODEL_PROJECTED, PROJECTED: code}
            elif part.is_geographic:
                keys |= {MODEL: MODEL_GEOGRAPHIC, GEOGRAPHIC: code}
    if MODEL not in keys or max(keys.values()) not in EPSG_CODES:
        return []
    entries = [(1, 1, 0, len(keys)), *((key, 0, 1, keys[key]) for key in sorted(keys))]
    return [(KEYS, "GeoTIFF keys", b"".join(struct.pack("<4H", *entry) for entry in entries))]
