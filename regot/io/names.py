"""What the name of a column says that it holds."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from regot.io.files import FormatError

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0, "um": 1e-6, "ft": 0.3048, "in": 0.0254}
METRES |= {"usft": 1200 / 3937}
SPELLINGS = {"metre": "m", "meter": "m", "metres": "m", "meters": "m", "feet": "ft", "foot": "ft"}
SPELLINGS |= {"ftus": "usft", "sft": "usft", "inch": "in", "inches": "in", "µm": "um"}
SPELLINGS |= {"degrees": "deg", "degree": "deg"}
# Words that change nothing: "Position X", "x coordinate", "Orthometric height".
FILLERS = {"point", "points", "pos", "position", "coord", "coordinate", "cartesian", "grid"}
FILLERS |= {"local", "utm", "ortho", "orthometric", "ellipsoid", "ellipsoidal", "value"}
FILLERS |= {"coords", "coordinates", "pt", "vertex", "field", "world", "global", "map", "xyz"}
FILLERS |= {"centre", "center", "location", "loc", "pose"}

# For each axis, the better name first: a file with x and longitude is read by its x.
AXIS_NAMES = (
    ("x", "easting", "east", "e", "rechtswert", "px", "longitude", "lon", "long", "lng"),
    ("y", "northing", "north", "n", "hochwert", "py", "latitude", "lat"),
    ("z", "elevation", "elev", "height", "altitude", "alt", "h", "höhe", "level", "rl", "up", "pz"),
)
# Within a longer name, where no column has the axis's own: "Z_NAVD88", "GPS height".
LOOSE_AXES = r"^(x|easting) \D", r"^(y|northing) \D", r"^z \D|height|elev|depth|\bht\b|hoehe"
ABOUT_AN_AXIS = re.compile(r"\b(err|std|sd|sigma|dev|res|var|acc|vel|prec|unc|rms|norm|diff|angle)")
NOT_HEIGHTS = re.compile(
    r"(point|pt)?(n(ormal)?[xy]|[rgbit]|f?id|no|nr|red|green|blue|alpha|rgba?|row|col|ring|scan|code)"
    r"|point|pt|unnamed0|.*(intensit|reflect|remission|amplitude|time|stamp|index|label|class|name"
    r"|number|range|angle|bearing|weight|qualit|confiden|residual|deviation|significan|frame).*"
)
COMPONENT = re.compile(
    r"(points?(?:_m_xyz)?|positions?|coord(?:s|inates?)|xyz|normals?)[\W_]+([012])\]?"
)
AFFIX = re.compile(r"^(pos(ition)?|point|coord)(?=[xyz]$)|(?<=.)(pos(ition)?|coord(inate)?)$")
ANGLES = {"longitude", "lon", "long", "lng", "latitude", "lat"}
NORMAL_NAMES = tuple((f"n{a}", f"normal{a}", f"nornormal{a}", f"{a}normal") for a in "xyz")
UNIT = re.compile(r"\s*[(\[].*|[\s_/]+(in\s+)?[^\W\d_]+$")


@lru_cache(maxsize=1024)
def meaning(label: str) -> tuple[str, str | None]:
    """A label's bare name and its unit: ("easting", "ft") for "Easting [feet]"."""
    if part := COMPONENT.fullmatch(label.lower()):  # ParaView's Points:0.
        return "n" * part[1].startswith("n") + "xyz"[int(part[2])], None
    words = [SPELLINGS.get(word, word) for word in re.findall(r"[^\W_]+", label.lower())]
    unit = words[-1] if len(words) > 1 and words[-1] in (*METRES, "deg") else None
    if unit == "ft" and "us" in words:
        unit = "usft"
    bare = without_unit(label) if unit or label.endswith((")", "]")) else label
    name = "".join(word for word in re.findall(r"[^\W_]+", bare.lower()) if word not in FILLERS)
    name = AFFIX.sub("", name)
    return name, "deg" if name in ANGLES else unit


def without_unit(label: str) -> str:
    return UNIT.sub("", label, count=1)


def find(labels: Sequence[str], axes: Sequence[Sequence[str]]) -> list[int]:
    """Where the leading axes are among `labels`: for 2-D data, two of the three."""
    names, places = [meaning(label)[0] for label in labels], list[int]()
    for aliases in axes:
        name = next((alias for alias in aliases if alias in names), None)
        if name is None:
            loose = [i for i, label in enumerate(labels) if axis_of(label) == aliases[0]]
            if len(loose) != 1:
                break
            places += loose
            continue
        matches = [i for i, each in enumerate(names) if each == name]
        exact = [i for i in matches if labels[i] == name]
        exact = exact or [i for i in matches if labels[i].lower() == name]
        if len(exact or matches) > 1 and axes is AXIS_NAMES:
            raise FormatError(f"has {len(matches)} columns called {name}", "pass --columns")
        places.append((exact or matches)[0])
    return places


def axis_of(label: str) -> str | None:
    name, words = meaning(label)[0], " ".join(re.findall(r"[^\W_]+", label.lower()))
    exact = (aliases[0] for aliases in AXIS_NAMES if name in aliases)
    loose = (axis for axis, form in zip("xyz", LOOSE_AXES, strict=True) if re.search(form, words))
    return next(exact, None if ABOUT_AN_AXIS.search(words) else next(loose, None))


def may_be_z(label: str) -> bool:
    return not NOT_HEIGHTS.fullmatch(re.sub(r"[(\[].*|[\W_]", "", label.lower()))


def names_axes(labels: Iterable[str]) -> bool:
    """Whether `labels` is a header that has an x and a y."""
    return {"x", "y"} <= set(map(axis_of, labels))


def unused_name(label: str, taken: set[str]) -> str:
    """`label`, numbered if it is `taken`, which it then is."""
    name, number = label, 1
    while name in taken:
        number += 1
        name = f"{label}_{number}"
    taken.add(name)
    return name


def numbered(labels: Sequence[str], width: int) -> list[str]:
    """A label for each of `width` columns: those given, and column_4 and so on for the rest."""
    if len(labels) > width:
        raise FormatError(f"has {width} columns, not the {len(labels)} named", "correct --columns")
    given = [*labels, *[""] * (width - len(labels))]
    return [label or f"column_{i}" for i, label in enumerate(given, 1)]
