import os
import subprocess
import sys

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
