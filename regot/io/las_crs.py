"""The CRS of a LAS file, which is WKT, GeoTIFF keys, or both."""

import re
import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import laspy

from regot.io import crs as systems
from regot.io.text import decode

WKT, KEYS = 2112, 34735  # Record IDs.
MODEL, GEOGRAPHIC, GEOGRAPHIC_UNIT, PROJECTED, LINEAR_UNIT = 1024, 2048, 2052, 3072, 3076  # Keys.
VERTICAL, VERTICAL_UNIT = 4096, 4099
MODEL_PROJECTED, MODEL_GEOGRAPHIC, MODEL_GEOCENTRIC = 1, 2, 3
FIRST_WKT_FORMAT = 6  # From this point format on, GeoTIFF keys will not do.
EPSG_CODES = range(1024, 32767)
UNIT_CODES = {9001: ("metre", 1.0), 9002: ("foot", 0.3048), 9003: ("US survey foot", 1200 / 3937)}
LOCAL = 'LOCAL_CS["user-defined",{}]'
DEGREES = (
    'GEOGCS["user-defined",DATUM["unknown",SPHEROID["unknown",6378137,298.257223563]],'
    'PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]]'
)


CrsRecords = list[tuple[int, str, bytes]]  # The ID, description and data of each.


def _is_crs(record: Any) -> bool:
    copied = (record.user_id, record.record_id) == ("liblas", WKT)
    return record.user_id == "LASF_Projection" or copied


def drop_records(header: Any, unwanted: Callable[[Any], bool]) -> bool:
    """Take records out of laspy's header. Returns whether there were any."""
    found = any(map(unwanted, [*header.vlrs, *(header.evlrs or ())]))
    for records in (header.vlrs, header.evlrs or []):
        records[:] = [record for record in records if not unwanted(record)]
    return found


def read_crs(header: Any) -> tuple[str | None, CrsRecords]:
    """The CRS as WKT, and the records that it came from."""
    found = [record for record in (*header.vlrs, *(header.evlrs or ())) if _is_crs(record)]
    data = {record.record_id: bytes(record.record_data_bytes()) for record in reversed(found)}
    wkt: str | None = decode(data.get(WKT, b"")).strip("\0 \n")
    wkt = wkt if re.match(r"\w+\s*\[", wkt or "") else None
    keyed = None if wkt and header.global_encoding.wkt else _from_keys(data.get(KEYS, b""))
    if keyed and not (wkt and _says_more(wkt, keyed)):  # With the WKT bit off, the keys rule.
        wkt = keyed
        data.pop(WKT, None)
    elif wkt and not keyed and "user-defined" not in wkt:  # Keys that do not rule may be stale.
        data = {WKT: data[WKT]}
    descriptions = {record.record_id: record.description for record in found}
    return wkt, [(key, descriptions[key], value) for key, value in sorted(data.items())]


def _says_more(wkt: str, keyed: str) -> bool:
    """Whether the WKT is the keys' system in full, as far as they can be understood."""
    own, keys = systems.summary(wkt), systems.summary(keyed)
    units = own.horizontal and keys.horizontal and own.horizontal.metres / keys.horizontal.metres
    return "user-defined" in keyed and abs((units or 0) - 1) < 1e-9


@lru_cache(maxsize=16)
def _from_keys(data: bytes) -> str | None:
    """WKT for GeoTIFF keys. A projection with no EPSG code becomes a local system of its unit."""
    entries = struct.iter_unpack("<4H", data[8 : len(data) // 8 * 8])
    keys = {key: value for key, place, _, value in entries if place == 0}

    def registered(key: int) -> Any:
        return systems.parse(f"EPSG:{keys[key]}") if keys.get(key, 0) in EPSG_CODES else None

    if keys.get(MODEL, MODEL_PROJECTED if PROJECTED in keys else 0) == MODEL_PROJECTED:
        wkt = _in_unit(registered(PROJECTED), keys.get(LINEAR_UNIT), LOCAL)
    elif keys.get(MODEL) == MODEL_GEOCENTRIC:  # Its key may name the datum's geographic system.
        crs = registered(GEOGRAPHIC)
        crs = crs if crs is not None and crs.is_geocentric else None
        return _in_unit(crs, keys.get(GEOGRAPHIC_UNIT, 9001), LOCAL)
    elif crs := registered(GEOGRAPHIC):
        wkt = systems.as_wkt(crs)
    else:
        wkt = DEGREES if keys.get(MODEL) == MODEL_GEOGRAPHIC else None
    height = registered(VERTICAL)
    height = height if height is not None and height.is_vertical else None
    unknown = 'VERT_CS["height",VERT_DATUM["unknown",2005],{}]'
    if wkt and (vertical := _in_unit(height, keys.get(VERTICAL_UNIT), unknown)):
        name = " + ".join(part.split('"')[1] for part in (wkt, vertical))
        compound = f'COMPD_CS["{name}",{wkt},{vertical}]'
        same = not height and systems.summary(wkt).horizontal == systems.summary(vertical).height
        return compound if not same and systems.parse(compound) is not None else wkt
    return wkt


def _in_unit(crs: Any, code: int | None, unregistered: str) -> str | None:
    """The system with the unit that a key gives it, which overrules its own."""
    if code not in UNIT_CODES:
        return None if crs is None else systems.as_wkt(crs)
    unit = systems.Unit(*UNIT_CODES[code])
    if crs is None:
        return unregistered.format(f'UNIT["{unit.name}",{unit.metres!r}]')
    return systems.in_unit(crs, unit)


def write_crs(header: Any, crs: str | None, recorded: CrsRecords | None) -> None:
    """Replace the header's CRS, by the records that it was read from where they will do."""
    drop_records(header, _is_crs)
    if crs is None:
        return
    wkt = [record for record in recorded or () if record[0] == WKT]
    keys = [record for record in recorded or () if record[0] != WKT]
    unregistered = bool(keys) and not wkt and "user-defined" in crs  # Its keys alone say all.
    modern = header.version.minor >= 4 and not unregistered
    modern |= header.point_format.id >= FIRST_WKT_FORMAT
    keys = keys * unregistered if modern else keys or _to_keys(systems.parse(crs))
    if not wkt and (modern or not recorded):
        parsed = None if "[" in crs else systems.parse(crs)  # It may be a name, as EPSG:32633 is.
        wkt = [(WKT, "WKT", (crs if parsed is None else systems.as_wkt(parsed)).encode() + b"\0")]
    header.vlrs.extend(laspy.VLR("LASF_Projection", *record) for record in wkt + keys)
    header.global_encoding.wkt = modern


def _to_keys(crs: Any) -> CrsRecords:
    """GeoTIFF keys, which are all that older readers know, for a system with EPSG codes."""
    keys = {}
    for part in [] if crs is None else crs.sub_crs_list or [crs]:
        if code := (part.source_crs if part.is_bound else part).to_epsg():
            if part.is_vertical:
                keys[VERTICAL] = code
            elif part.is_projected:
                keys |= {MODEL: MODEL_PROJECTED, PROJECTED: code}
            elif part.is_geographic or part.is_geocentric:
                model = MODEL_GEOGRAPHIC if part.is_geographic else MODEL_GEOCENTRIC
                keys |= {MODEL: model, GEOGRAPHIC: code}
    if MODEL not in keys or max(keys.values()) not in EPSG_CODES:
        return []
    entries = [(1, 1, 0, len(keys)), *((key, 0, 1, keys[key]) for key in sorted(keys))]
    return [(KEYS, "GeoTIFF keys", b"".join(struct.pack("<4H", *entry) for entry in entries))]
