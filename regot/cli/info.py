"""`regot info`: what a file holds."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from regot.cli import options

if TYPE_CHECKING:
    from regot.geometry.cloud import Cloud


def info(
    file: Annotated[Path, typer.Argument(help="A cloud or mesh.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    columns: options.Columns = None,
) -> None:
    """Show a file's count, bounds, spacing, fields and CRS."""
    from regot.io import read
    from regot.io.files import one_line

    facts = _facts(read(file, columns))
    if as_json:
        typer.echo(json.dumps(facts))
        return
    for label, text in _lines(facts):
        typer.echo(f"{label:<10}{one_line(text)}")


def _facts(cloud: "Cloud") -> dict[str, Any]:
    import numpy as np

    from regot.geometry.missing import missing_rows
    from regot.geometry.spacing import spacing
    from regot.io.columns import bounds
    from regot.io.crs import declared

    missing = missing_rows(cloud)
    real = cloud.points[~missing] if missing.any() else cloud.points
    low, high, usable = bounds(real)
    units = declared(cloud)
    unit = units.horizontal and units.horizontal.name
    if units.height and units.horizontal and units.height != units.horizontal:
        unit = f"{unit}; heights in {units.height.name}"
    return {
        "file": cloud.name,
        "count": len(cloud),
        "finite": int(np.isfinite(cloud.points[missing]).all(axis=1).sum()) + usable,
        "missing": len(cloud) - usable,
        "dim": cloud.dim,
        "faces": 0 if cloud.faces is None else len(cloud.faces),
        "scans": max(len(cloud.stations), 1),
        "bounds": {"min": low.tolist(), "max": high.tolist()} if usable else None,
        "spacing": spacing(real),
        "normals": cloud.normals is not None,
        "fields": {name: _type_name(values) for name, values in cloud.fields.items()},
        "crs": None if cloud.crs is None else units.name,
        "wkt": cloud.crs,
        "unit": unit,
        "comments": list(cloud.comments),
    }


def _type_name(values: Any) -> str:
    if values.dtype.kind in "TUSO":
        return "list" if hasattr(values[0], "tolist") and values.dtype.hasobject else "text"
    return values.dtype.name + "".join(f"×{size}" for size in values.shape[1:])


def _lines(facts: dict[str, Any]) -> list[tuple[str, str]]:
    count = f"{facts['count']:,} in {facts['dim']}-D"
    if facts["missing"]:
        count += f", of which {facts['missing']:,} are missing: not finite, 0 0 0, void or withheld"
    lines = [("file", facts["file"]), ("points", count)]
    if facts["faces"]:
        lines.append(("faces", f"{facts['faces']:,} triangles"))
    if facts["scans"] > 1:
        lines.append(("scans", str(facts["scans"])))
    if bounds := facts["bounds"]:
        spans = zip("xyz", bounds["min"], bounds["max"], strict=False)
        lines += [(axis, f"{low:.10g} to {high:.10g}") for axis, low, high in spans]
    if facts["spacing"] is not None:
        lines.append(("spacing", f"{facts['spacing']:.3g}"))
    fields = ["normals"] * facts["normals"]
    fields += [f"{name} ({kind})" for name, kind in facts["fields"].items()]
    lines += [("fields", ", ".join(fields) or "none"), ("CRS", facts["crs"] or "none")]
    return [*lines, ("unit", facts["unit"])] if facts["unit"] else lines
