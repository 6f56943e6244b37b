"""Compiled kernels on disk, each stored with a digest of all the source that it could hold.

numba's own cache misses a change in a callee from another file, and after a failed save its index
names the previous version's code. It also loads the whole compiler to read a file.
"""

import hashlib
import logging
import os
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import caching, config, serialize
from numba.core.runtime import rtsys

from regot.compute.derived import Once

log = logging.getLogger("regot")

ROOT = Path(__file__).parents[2]
IMPORT = re.compile(rb"^(?:from|import) (regot[\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE)


_said: set[str] = set()


def say_once(level: int, message: str) -> None:
    if message not in _said:
        _said.add(message)  # First, so that a Ctrl-C in the logger cannot have it said again.
        log.log(level, message)


class KernelCache(caching.NullCache):
    """One file for each signature and kind of CPU."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._name = function, f"{function.__module__}.{function.__qualname__}"
        # Now, since the file may be edited while the process lives.
        self._digest = source_digest(Path(function.__code__.co_filename))

    @Once
    def _store(self) -> Any:
        try:
            return caching.CompileResultCacheImpl(self._function)
        except RuntimeError:
            say_once(
                logging.WARNING,
                "No folder is writable, so every run compiles the kernels; "
                "set NUMBA_CACHE_DIR to a folder that can keep them",
            )
            return None

    def _file(self, signature: Any, codegen: Any) -> Path:
        versions = sys.implementation.cache_tag, numba.__version__, config.BOUNDSCHECK  # type: ignore[attr-defined]
        kind = hashlib.sha1(repr((signature, codegen.magic_tuple(), versions)).encode())
        return Path(self._store.locator.get_cache_path(), f"{self._name}-{kind.hexdigest()}.nbc")

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # All that loading needs of `context.refresh()`, which is slow.
        if self._store is None:
            return None
        with suppress(Exception):  # A cut file fails in whatever way unpickling it does.
            stored = self._file(signature, context.codegen()).read_bytes()
            if stored.startswith(self._digest):
                return self._rebuilt(context, *pickle.loads(stored[len(self._digest) :]))
        say_once(logging.INFO, "Compiling kernels for this machine; later runs start at once")
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._store is None or not self._store.check_cachable(compiled):
            return
        file = self._file(signature, compiled.codegen)
        draft = file.with_suffix(f".{uuid.uuid4().hex}")
        with suppress(OSError):  # A full disk costs the next run time, not this one its result.
            try:
                draft.write_bytes(self._digest + serialize.dumps(self._reduced(compiled)))
                os.replace(draft, file)
            finally:
                draft.unlink(missing_ok=True)

    def _reduced(self, compiled: Any) -> tuple[tuple[Any, ...], bytes, set[str]]:
        """numba's form, less what is slow to load; the bitcode; and the symbols that it defines."""
        (name, kind, (machine_code, bitcode)), *rest, environments = self._store.reduce(compiled)
        library = name, kind, (machine_code, llvm.parse_assembly("").as_bitcode())
        module = llvm.parse_bitcode(bitcode)
        values = *module.functions, *module.global_variables
        # A callee's environment imports its module, and so SciPy. Code reads only its constants.
        reduced = library, *rest, tuple(each for each in environments if each.consts)
        return reduced, bitcode, {each.name for each in values if not each.is_declaration}

    def _rebuilt(
        self, context: Any, reduced: tuple[Any, ...], bitcode: bytes, symbols: set[str]
    ) -> Any:
        context.codegen()._engine._defined_symbols |= symbols
        compiled = self._store.rebuild(context, reduced)
        # Parsed only if a kernel that calls this one is compiled.
        compiled.library._get_module_for_linking = cache(lambda: llvm.parse_bitcode(bitcode))
        return compiled


@cache
def source_digest(file: Path) -> bytes:
    """Of a file and of every module of regot that it imports, however indirectly."""
    found, waiting = {file}, [file]
    while waiting:
        fresh = _module(waiting.pop())[1] - found
        found |= fresh
        waiting += fresh
    return hashlib.sha1(b"".join(sorted(_module(each)[0] for each in found))).digest()


@cache
def _module(file: Path) -> tuple[bytes, set[Path]]:
    """A file's own digest, and the files that it imports."""
    source, imported = file.read_bytes(), set()
    for module, names in IMPORT.findall(source):
        base = ROOT.joinpath(*module.decode().split("."))
        if base.is_dir():  # The names are its modules, or come from its __init__.
            stems = "__init__", *re.findall(r"\w+", names.decode())
            imported |= {each for stem in stems if (each := base / f"{stem}.py").is_file()}
        else:
            imported.add(base.with_suffix(".py"))
    return hashlib.sha1(source).digest(), imported
