"""Point-cloud registration: two scans in, the pose and a verdict out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from regot import matchers as matchers
    from regot import transport as transport
    from regot.api import align as align
    from regot.api import deviations as deviations
    from regot.api import distances as distances
    from regot.api import evaluate as evaluate
    from regot.api import icp as icp
    from regot.compute.threads import set_threads as set_threads
    from regot.errors import RegotError as RegotError
    from regot.geometry.cloud import Cloud as Cloud
    from regot.io import read as read
    from regot.io import write as write
    from regot.judge.verdict import Verdict as Verdict
    from regot.matchers.base import Matcher as Matcher
    from regot.matchers.base import Matches as Matches
    from regot.measure.deviations import Deviations as Deviations
    from regot.multiway.merged import Merged as Merged
    from regot.multiway.merging import merge as merge
    from regot.multiway.tracker import Tracker as Tracker
    from regot.result import Registration as Registration
    from regot.workflows import batch as batch
    from regot.workflows import compare as compare

__version__ = "0.2.0"

# Names load on first use, so that `import regot` and `regot --help` do not wait for numba.
_HOMES = {
    "Cloud": "geometry.cloud",
    "Deviations": "measure.deviations",
    "Matcher": "matchers.base",
    "Matches": "matchers.base",
    "Merged": "multiway.merged",
    "Registration": "result",
    "RegotError": "errors",
    "Tracker": "multiway.tracker",
    "Verdict": "judge.verdict",
    "align": "api",
    "batch": "workflows",
    "compare": "workflows",
    "deviations": "api",
    "distances": "api",
    "evaluate": "api",
    "icp": "api",
    "merge": "multiway.merging",
    "read": "io",
    "set_threads": "compute.threads",
    "write": "io",
}
_PACKAGES = ("matchers", "transport")
__all__ = [*_HOMES, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"regot.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'regot' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"regot.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
