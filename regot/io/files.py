"""Opening inputs and replacing outputs, with one message for each way that it can fail."""

import os
import stat
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from regot.errors import RegotError

FilePath = str | os.PathLike[str]
UNCHECKED_BYTES = 1 << 26  # Too little to be worth asking how much memory there is.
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


def check_memory(count: int, row_bytes: int) -> None:
    """Refuse `count` points that cannot fit in memory, before they are read."""
    if count * row_bytes > UNCHECKED_BYTES and count * row_bytes > (limit := _memory()):
        raise FormatError(
            f"its {count:,} points need {count * row_bytes / 1e9:.1f} GB of memory, "
            f"and there are {limit / 1e9:.1f}",
            "thin it or cut it into tiles",
        )


def _memory() -> float:
    """The memory that is free, or the machine's or container's where that is all that is known."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError, IndexError):
        available = Path("/proc/meminfo").read_text().split("MemAvailable:")[1]
        limits.append(1024 * int(available.split()[0]))
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)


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
    temporary = real.with_name(f".regot-{os.urandom(6).hex()}{Path(path).suffix}")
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
