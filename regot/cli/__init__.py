"""The command line. Each command is the function of its name, in the module of its name."""

# Little is imported here: until `main` is running, Ctrl-C would print a traceback.
import gc
import os
import sys
from contextlib import suppress
from importlib import import_module

COMMANDS = "align", "merge", "icp", "evaluate", "apply", "info", "view", "batch", "compare"
BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main() -> int:
    """Run the command in `sys.argv`, and return the exit status."""
    heard = []

    def interrupt(*_: object) -> None:
        heard.append(True)
        raise KeyboardInterrupt

    try:
        import signal

        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, interrupt)
        return _reported(heard)
    except BaseException as error:  # A library that is loading turns Ctrl-C into its own error.
        if not heard and not isinstance(error, KeyboardInterrupt):
            raise
    with suppress(OSError):
        os.write(2, b"regot: interrupted\n")
    os._exit(INTERRUPTED)  # All has unwound; a normal exit would wait for busy threads.


def _reported(interrupts: list[bool]) -> int:
    """Run the command, and turn what goes wrong into one line."""
    # regot's pool does the parallel work. BLAS's would take time to start, and outrun --threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing numba makes many objects and little garbage. One pair is done before much gathers.
    gc.set_threshold(400_000 if sys.argv[1:2] in (["align"], ["evaluate"], ["icp"]) else 100_000)
    import typer

    from regot.cli import console
    from regot.errors import RegotError

    console.prepare()
    try:
        _run(sys.argv[1:])
    except typer.Exit as stop:
        return stop.exit_code
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "regot"
        console.complain(f"{error.format_message().rstrip('.')}; see `{command} --help`")
    except RegotError as error:
        if interrupts:
            raise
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
    import typer

    from regot.cli.root import root

    if os.name == "nt":  # Its shells leave *.ply to the program.
        from glob import glob

        arguments = [each for word in arguments for each in sorted(glob(word)) or [word]]
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,  # Rich's help takes twice as long to appear.
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(root)
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        app.command()(getattr(import_module(f"regot.cli.{name}"), name))
    command = typer.main.get_command(app)
    with command.make_context("regot", arguments or ["--help"]) as context:
        command.invoke(context)
