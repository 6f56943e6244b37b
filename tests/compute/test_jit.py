import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import regot

THIN = """
import logging, numpy as np
logging.basicConfig(level=logging.INFO)
from regot.geometry.voxels import thin
print(len(thin(np.eye(3), 0.1)[0]))
"""


def run(**env):
    command = [sys.executable, "-c", THIN]
    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, check=True)
    assert done.stdout == "3\n"
    return done.stderr


def test_only_the_first_run_compiles_and_it_says_so(tmp_path):
    assert "Compiling" in run(NUMBA_CACHE_DIR=str(tmp_path))
    assert not run(NUMBA_CACHE_DIR=str(tmp_path))


def test_a_damaged_cache_is_rebuilt(tmp_path):
    run(NUMBA_CACHE_DIR=str(tmp_path))
    for file in tmp_path.rglob("*.nb?"):
        file.write_bytes(file.read_bytes()[:100])
    assert "Compiling" in run(NUMBA_CACHE_DIR=str(tmp_path))
    assert not run(NUMBA_CACHE_DIR=str(tmp_path))


def test_with_nowhere_to_write_it_still_runs(tmp_path):
    (tmp_path / "file").touch()
    nowhere = str(tmp_path / "file" / "cache")
    said = run(NUMBA_CACHE_DIR=nowhere, NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator")
    assert "NUMBA_CACHE_DIR" in said


EDITED = """
import numpy as np
from regot.compute.probe import scaled
print(scaled(np.ones(1)))
"""


@pytest.fixture
def edit_and_run(tmp_path):
    """Runs a kernel of a copy of regot, whose factor comes from a file two imports away."""
    shutil.copytree(
        Path(regot.__file__).parent, tmp_path / "regot", ignore=shutil.ignore_patterns("*.nbc")
    )
    folder = tmp_path / "regot/compute"
    (folder / "between.py").write_text("from regot.compute.factor import FACTOR\n")
    (folder / "probe.py").write_text(
        "from regot.compute import (\n    between,\n)\nfrom regot.compute.jit import kernel\n"
        "FACTOR = between.FACTOR\n@kernel\ndef scaled(x):\n    return FACTOR * x[0]\n"
    )

    def run(factor, preamble=""):
        (folder / "factor.py").write_text(f"FACTOR = {factor}\n")
        command = [sys.executable, "-B", "-c", preamble + EDITED]
        return float(subprocess.check_output(command, cwd=tmp_path))

    return run


def test_a_change_in_any_imported_file_is_compiled(edit_and_run):
    assert [edit_and_run(factor) for factor in (2, 3, 2)] == [2, 3, 2]


def test_a_failed_save_does_not_bring_old_code_back(edit_and_run):
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    assert [edit_and_run(2), edit_and_run(3, full_disk), edit_and_run(3)] == [2, 3, 3]


CALLING = """
import numpy as np
from regot.compute.jit import kernel
@kernel
def middle(x):
    return np.median(np.sort(x))
@kernel
def twice(x):
    return 2 * middle(x)
"""


def test_a_kernel_may_call_a_cached_one_and_loading_needs_no_scipy(tmp_path):
    (tmp_path / "calling.py").write_text(CALLING)
    script = (
        "import sys; from calling import *; print({}(np.ones(3)), 'scipy.linalg' in sys.modules)"
    )
    commands = ([sys.executable, "-c", script.format(name)] for name in ("middle", *["twice"] * 2))
    printed = [subprocess.check_output(each, cwd=tmp_path, text=True).split() for each in commands]
    assert [value for value, _ in printed] == ["1.0", "2.0", "2.0"]
    assert printed[-1][1] == "False"
