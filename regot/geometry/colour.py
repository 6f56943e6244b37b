"""Colour among a cloud's fields, and its depth: 0 to 1, 8 bits or 16."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from regot.geometry.cloud import Cloud

CHANNELS = "red", "green", "blue"
BYTE, WORD = 255, 65535
INTENSITIES = "intensity", "intensities", "reflectance", "reflectivity", "remission"
PREFIX = re.compile(r"^(diffuse|scalar|colou?r)[ _]?")


def channel_names(cloud: "Cloud") -> list[str]:
    """The names of the red, green and blue fields, or none unless there are all three."""
    named = {
        PREFIX.sub("", name.lower()): name
        for name, values in reversed(list(cloud.fields.items()))
        if values.ndim == 1 and values.dtype.kind in "uif"
    }
    for keys in (CHANNELS, "rgb", ("rf", "gf", "bf")):
        if all(key in named for key in keys):
            return [named[key] for key in keys]
    return []


def full_scale(cloud: "Cloud") -> int:
    """The value of white. The type does not tell it: many LAS files hold 8 bits in 16."""
    channels = [cloud.fields[name] for name in channel_names(cloud)]
    top = max((np.fmax.reduce(values, initial=0) for values in channels), default=0)
    fractions = top <= 1 and all(values.dtype.kind == "f" for values in channels)
    return WORD if top > BYTE else 1 if fractions else BYTE


def fractions_of(cloud: "Cloud") -> np.ndarray | None:
    """Red, green and blue from 0 to 1, (n, 3)."""
    if not (names := channel_names(cloud)):
        return None
    rgb, full = np.column_stack([cloud.fields[name] for name in names]), full_scale(cloud)
    if full == WORD and not (rgb % 256).any():  # Bytes, widened as LAS says.
        full = BYTE * 256
    return np.clip(np.nan_to_num(rgb / float(full)), 0, 1, dtype=float)


def in_depth(cloud: "Cloud", full: int, like: "Cloud | None" = None) -> tuple["Cloud", bool]:
    """The cloud with colours of 8 or 16 bits, called red, green and blue; and if that rounds them.

    Fields that cannot be colours, whatever their names, stay as they are. A part of a cloud is
    judged by the values of `like`, which stands for the whole.
    """
    like = cloud if like is None else like
    names, held = channel_names(like), full_scale(like)
    channels = [like.fields[name] for name in names]
    if not names or not all(0 <= v.min(initial=0) <= v.max(initial=0) <= held for v in channels):
        return cloud, False
    if held > 1 and any(v.dtype.kind == "f" and (v % 1).any() for v in channels):
        return cloud, False
    converted, rounded = dict[str, tuple[str, np.ndarray]](), False
    for name, channel in zip(names, CHANNELS, strict=True):
        values = cloud.fields[name]
        if held == 1:
            levels = np.rint(values * float(BYTE))
            inexact = np.abs(levels / BYTE - values).max(initial=0) > 1e-6
            wide = np.rint(values * float(WORD)) if inexact else levels * 256
            values = wide if full == WORD else levels
        elif held == WORD:  # Programs widen a byte by 256, as LAS says, or by 257.
            high, low = np.divmod(values.astype(np.uint16), 256)
            inexact = ((low != 0) & (low != high)).any()
            values = values if full == WORD else high
        else:
            inexact, values = False, values.astype(np.uint16) * 256 if full == WORD else values
        converted[name] = channel, values.astype(np.uint16 if full == WORD else np.uint8)
        rounded |= bool(inexact) and full == BYTE
    fields = dict(converted.get(name, (name, values)) for name, values in cloud.fields.items())
    if len(fields) < len(cloud.fields):  # Another field has a channel's name.
        return cloud, False
    return cloud._with(fields=fields), rounded


def in_one_depth(clouds: Sequence["Cloud"]) -> list["Cloud"]:
    """Clouds whose colours can be joined."""
    kinds = {(full_scale(c), tuple(names)) for c in clouds if (names := channel_names(c))}
    if len(kinds) < 2:
        return list(clouds)
    full = max(BYTE, *(kind[0] for kind in kinds))
    return [in_depth(each, full)[0] for each in clouds]


def brightness_of(cloud: "Cloud", name: str) -> np.ndarray | None:
    """One number a point, in any unit: of the field `name`, or else of its colour or intensity."""
    names = [name] if name in cloud.fields else []
    if not names and name == "colour":
        names = channel_names(cloud)
    elif not names and name == "intensity":
        names = [each for each in cloud.fields if PREFIX.sub("", each.lower()) in INTENSITIES][:1]
    columns = [cloud.fields[each] for each in names]
    if not columns or any(each.dtype.kind not in "buif" for each in columns):
        return None
    return np.mean([each.reshape(len(each), -1).mean(axis=1, dtype=float) for each in columns], 0)


def shared_brightness(
    source: "Cloud", target: "Cloud", colour: str
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The name and values of each field that `colour` stands for, and that varies in both."""
    for name in ("colour", "intensity") if colour == "auto" else (colour,):
        own, other = brightness_of(source, name), brightness_of(target, name)
        if own is not None and other is not None and _varies(own) and _varies(other):
            yield name, own, other


def _varies(values: np.ndarray) -> bool:
    known = values[np.isfinite(values)]
    return bool(len(known) and known.min() < known.max())
