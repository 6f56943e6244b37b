"""`regot info`: what a file holds."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from regot.cli import options


def info(
    file: Annotated[Path, typer.Argument(help="A cloud or mesh.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    columns: options.Columns = None,
) -> None:
    """Show a file's count, bounds, spacing, fields and CRS."""
    from regot.io import read
    from regot.io.describe import describe
    from regot.io.files import one_line

    facts = describe(read(file, columns))
    if as_json:
        typer.echo(json.dumps(facts))
        return
    for label, text in _lines(facts):
        typer.echo(f"{label:<10}{one_line(text)}")


def _lines(facts: dict[str, Any]) -> list[tuple[str, str]]:
    count = f"{facts['count']:,} in {facts['dim']}-D"
    if missing := facts["count"] - facts["finite"]:
        count += f", of which {missing:,} are not finite"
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
