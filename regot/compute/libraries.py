"""Imports that are slow or may fail, each with a message that names the cure."""

import ctypes
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from regot.errors import RegotError


@cache
def open3d() -> ModuleType:
    if not find_spec("open3d"):
        raise RegotError("this needs Open3D; on glibc 2.31 or later run: pip install open3d-cpu")
    try:
        if find_spec("libusb_package"):  # Open3D links libusb, which a bare Linux lacks.
            ctypes.CDLL(str(import_module("libusb_package").get_library_path()))
        module = import_module("open3d")
    except (ImportError, OSError) as error:
        raise RegotError(
            f"Open3D cannot load ({error}); on Debian or Ubuntu run: "
            "apt-get install libgl1 libegl1 libx11-6 libgomp1"
        ) from None
    module.utility.set_verbosity_level(module.utility.VerbosityLevel.Error)  # It warns on stdout.
    return module


def extra(module: str, name: str, purpose: str) -> ModuleType:
    """Import `module`, which regot's extra `name` installs."""
    try:
        return import_module(module)
    except ImportError:
        raise RegotError(
            f"{purpose} needs {module}; in regot's checkout run: pip install '.[{name}]'"
        ) from None
