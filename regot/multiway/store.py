"""Thinned scans on disk, each under the digest of its content: for a later run, and for workers."""

import hashlib
import io
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from regot.errors import RegotError
from regot.geometry.cloud import Cloud
from regot.io.files import atomic
from regot.multiway.reading import Kept
from regot.prepare.attributes import Attributes
from regot.prepare.frames import Frame
from regot.prepare.scan import Scan

SUFFIX, FIELD = ".scan", "field "


def packed(kept: Kept) -> tuple[str, bytes]:
    """Its digest, and its file's content."""
    (scan, start), content = kept, io.BytesIO()
    arrays: dict[str, Any] = {"points": scan.cloud.points, "start": start, "station": scan.station}
    arrays |= {"centre": scan.frame.centre, "scale": scan.frame.scale}
    arrays |= {FIELD + name: values for name, values in scan.attributes.fields.items()}
    if scan.mesh is not None:
        arrays |= {"vertices": scan.mesh.points, "faces": scan.mesh.faces}
    np.savez(content, **{name: each for name, each in arrays.items() if each is not None})
    return _digest(content.getvalue()), content.getvalue()


def save(folder: Path, kept: Kept) -> str:
    digest, content = packed(kept)
    with atomic(folder / f"{digest}{SUFFIX}") as path:
        path.write_bytes(content)
    return digest


def content_of(folder: Path, digest: str) -> bytes | None:
    """Unless it is missing or damaged."""
    with suppress(OSError):
        if _digest(content := (folder / f"{digest}{SUFFIX}").read_bytes()) == digest:
            return content
    return None


def load(folder: Path, digest: str) -> Kept:
    if (content := content_of(folder, digest)) is None:
        raise RegotError(
            f"{folder}: a thinned scan is missing there; "
            "give a work folder that every worker reaches under that path"
        )
    arrays = dict(np.load(io.BytesIO(content)))
    fields = {key.removeprefix(FIELD): each for key, each in arrays.items() if FIELD in key}
    mesh = Cloud.adopt(arrays["vertices"], faces=arrays["faces"]) if "faces" in arrays else None
    frame, cloud = Frame(arrays["centre"], float(arrays["scale"])), Cloud.adopt(arrays["points"])
    scan = Scan(frame, cloud, None, mesh, Attributes(fields), arrays.get("station"))
    return Kept(scan, arrays["start"])


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
