"""What a command says on stderr: errors, warnings and, on a terminal, progress."""

import _thread
import io
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

log = logging.getLogger("regot")


class _Relay(logging.Handler):
    def __init__(self, show: Callable[[logging.LogRecord], None]) -> None:
        super().__init__()
        self.show = show

    def emit(self, record: logging.LogRecord) -> None:
        self.show(record)


def prepare() -> None:
    """Set up the process's streams and logging for a command."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may not fit the encoding.
    sys.stderr = sys.stderr or io.StringIO()  # `2>&-` leaves None, which `print` takes for stdout.
    log.setLevel(logging.INFO)
    log.propagate = False
    log.addHandler(_Relay(_show_notice))
    sys.unraisablehook = _keep_interrupt


def complain(message: str) -> None:
    """One line on stderr, whatever characters a file's name has brought into it."""
    line = "".join(c if c.isprintable() else "?" for c in " ".join(message.split()))
    with suppress(OSError):
        print(f"regot: {line}", file=sys.stderr, flush=True)


def discard_stdout() -> None:
    """Drop what could not be written, which Python would try again, noisily, at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


@contextmanager
def progress() -> Iterator[None]:
    """On a terminal, show the library's latest stage on one line, which goes when the work ends."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True, soft_wrap=True).status("Starting") as status:
        relay = _Relay(lambda record: status.update(Text(record.getMessage())))
        log.addHandler(relay)
        try:
            yield
        finally:
            log.removeHandler(relay)


def _show_notice(record: logging.LogRecord) -> None:
    message = record.getMessage()
    if record.levelno >= logging.WARNING:
        complain(f"warning: {message}")
    elif message.startswith("Compiling"):  # A silent minute would look like a hang, in a log too.
        complain(message)


def _keep_interrupt(event: Any) -> None:
    """Python drops a Ctrl-C that lands in a finaliser or one of LLVM's callbacks: send it again."""
    if event.exc_type is KeyboardInterrupt:
        threading.Timer(0.01, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(event)
