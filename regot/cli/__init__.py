"""The command line. Each command is the function of its name, in the module of its name."""

import gc
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from regot import __version__
from regot.cli import console
from regot.errors import RegotError

COMMANDS = "align", "evaluate", "apply", "info", "view", "batch", "compare"
BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main() -> int:
    """Run the command in `sys.argv`, and return the exit status."""
    # regot's pool does the parallel work. BLAS's would take time to start, and outrun --threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # Importing numba makes many objects and little garbage.
    console.prepare()
    try:
        _run(sys.argv[1:])
    except typer.Exit as stop:
        return stop.exit_code
    except KeyboardInterrupt:
        console.complain("interrupted")
        os._exit(INTERRUPTED)  # All has unwound; a normal exit would wait for busy threads.
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "regot"
        console.complain(f"{error.format_message().rstrip('.')}; see `{command} --help`")
    except RegotError as error:
        console.complain(str(error))
    except MemoryError:
        console.complain("out of memory; thin the clouds, or cut them into tiles")
    except OSError as error:
        console.discard_stdout()
        if isinstance(error, BrokenPipeError):
            return PIPE_CLOSED
        where = error.filename or "cannot write the result"
        console.complain(f"{where}: {error.strerror or error}; check the path and the free space")
    else:
        return 0
    finally:
        gc.freeze()  # Spares the collection at exit.
    return BAD_INPUT


def _run(arguments: list[str]) -> None:
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,  # Rich's help takes twice as long to appear.
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_regot)
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        app.command()(getattr(import_module(f"regot.cli.{name}"), name))
    command = typer.main.get_command(app)
    with command.make_context("regot", arguments or ["--help"]) as context:
        command.invoke(context)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"regot {__version__}")
        raise typer.Exit


def _regot(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Register point clouds: two scans in, the pose and a verdict out.

    Exit status: 0 when all is well, 3 when a pose is not to be trusted, 2 for bad input.
    """
