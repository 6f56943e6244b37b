"""Opening inputs and replacing outputs, with one message for each way that it can fail."""

import os
import stat
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from regot.errors import RegotError

FilePath = str | os.PathLike[str]
EXPORT_AGAIN = "copy or export it again"


class FormatError(Exception):
    """What is wrong with a file's content, and the remedy. `reading` and `atomic` add its name."""

    def __init__(self, cause: str, remedy: str = EXPORT_AGAIN) -> None:
        super().__init__(f"{cause}; {remedy}")


def one_line(text: object) -> str:
    """`text` on one line, without the control characters that a damaged file can put in it."""
    return "".join(c if c.isprintable() else "?" for c in " ".join(str(text).split()))


@contextmanager
def reading(path: FilePath) -> Iterator[Path]:
    """`path`, known to be a file with content. What goes wrong in parsing it is a `RegotError`."""
    file = Path(path)
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            raise FormatError("is a folder or a device", "give the path of a file")
        if not status.st_size:
            raise FormatError("is empty")
        yield file
    except FormatError as error:
        raise RegotError(f"{file}: {one_line(error)}") from None
    except OSError as error:
        cause = one_line(error.strerror or error).lower()
        raise RegotError(f"{file}: {cause}; check the path and its permissions") from None
    except MemoryError:
        raise RegotError(f"{file}: does not fit in memory; thin it or cut it into tiles") from None
    except (ValueError, LookupError, TypeError, ArithmeticError, EOFError, struct.error) as error:
        # A damaged header can hold any value in any place.
        cause = f"is damaged, or is not what its name says ({one_line(error)[:120]})"
        raise RegotError(f"{file}: {cause}; {EXPORT_AGAIN}") from error


def check_holds(count: int, what: str, needed: int, left: int) -> None:
    """Refuse a declared count that needs more bytes than are `left`, before it is allocated."""
    if count < 0 or needed > left:
        raise FormatError(f"is cut short: it declares {count:,} {what}, and has no room for them")


def relocated(name: str, mesh: Path, new_folder: Path) -> str:
    """The name from `new_folder` of a file that `mesh` refers to, if it exists."""
    target = os.path.join(os.path.realpath(mesh.parent), name.replace("\\", "/"))
    if os.path.isabs(name) or not os.path.isfile(target) or new_folder.samefile(mesh.parent):
        return name
    with suppress(ValueError):  # Another drive has no relative path.
        target = os.path.relpath(target, os.path.realpath(new_folder))
    return Path(target).as_posix()


def check_destination(path: FilePath) -> Path:
    """Refuse an output that could not be written, before any work is spent on it.

    Returns the file to replace: a link is written through, and left in place.
    """
    real = os.path.realpath(path) if os.path.islink(path) else os.fspath(path)
    folder = os.path.dirname(real) or "."
    if os.path.isdir(real):
        raise RegotError(f"{path}: is a folder; give the name of a file")
    if not os.path.isdir(folder):
        raise RegotError(f"{path}: its folder does not exist; create it first")
    if os.path.exists(path) and not os.path.isfile(path):
        raise RegotError(f"{path}: is a device or a pipe; give the name of a file")
    if not os.access(folder, os.W_OK) or (os.path.exists(real) and not os.access(real, os.W_OK)):
        raise RegotError(f"{path}: is read-only, or its folder is; write somewhere else")
    return Path(real).absolute()


@contextmanager
def atomic(path: FilePath) -> Iterator[Path]:
    """A temporary path with the suffix of `path`, which replaces `path` if all goes well."""
    real = check_destination(path)
    suffixes = "".join(Path(path).suffixes[-2:])[-32:]  # Both of .pcd.bin count.
    temporary = real.with_name(f".regot-{os.urandom(6).hex()}{suffixes}")
    try:
        mode = stat.S_IMODE(real.stat().st_mode) if real.exists() else None
        if mode is not None:
            temporary.touch(0o600)  # The old file may have been private.
        yield temporary
        if mode is not None:
            temporary.chmod(mode)
        temporary.replace(real)
    except FormatError as error:
        raise RegotError(f"{path}: {one_line(error)}") from None
    except OSError as error:
        cause = one_line(error.strerror or error).lower()
        raise RegotError(
            f"{path}: cannot be written ({cause}); free some space, or write somewhere else"
        ) from None
    finally:
        with suppress(OSError):
            temporary.unlink()
