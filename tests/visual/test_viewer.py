"""The viewer, in a real window on a virtual screen, with real key presses."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import ImageGrab

import regot

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs X11")


@contextmanager
def virtual_screen(program):
    command = [program("Xvfb"), "-displayfd", "1", "-screen", "0", "1400x900x24", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


class Window:
    def __init__(self, process, display, xdotool):
        self.process, self.display, self.xdotool = process, display, xdotool

    def wait_until(self, holds):
        """The first picture of the screen, unchanged for a moment, of which `holds` is true."""
        last, deadline = None, time.monotonic() + 180
        while time.monotonic() < deadline and self.process.poll() is None:
            pixels = np.asarray(ImageGrab.grab(xdisplay=self.display).reduce(2), int)
            if np.array_equal(pixels, last) and holds(pixels):
                return pixels
            last = pixels
            time.sleep(0.1)
        pytest.fail("the window never showed it")

    def press(self, key):
        command = [self.xdotool, "mousemove", "600", "400", "key", key]
        subprocess.run(command, env=os.environ | {"DISPLAY": self.display}, check=True)

    def change(self, key, old):
        self.press(key)
        return self.wait_until(lambda pixels: not np.array_equal(pixels, old))

    def return_to(self, key, old):
        self.press(key)
        self.wait_until(lambda pixels: np.array_equal(pixels, old))


@pytest.fixture
def open_window(program, open3d):
    processes = []
    with virtual_screen(program) as display:

        def start(*args):
            process = subprocess.Popen(
                [sys.executable, "-m", "regot", *args],
                env=os.environ | {"DISPLAY": display},
                stdout=subprocess.PIPE,
                text=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            processes.append(process)
            return Window(process, display, program("xdotool"))

        yield start
        for process in processes:
            process.kill()
            process.communicate()


def orange(pixels):
    return (pixels[..., 0] - pixels[..., 2] > 60).sum()


def green(pixels):
    return (pixels[..., 1] - pixels[..., ::2].max(axis=2) > 25).sum()


def test_the_keys_show_before_after_residuals_and_each_iteration(open_window, data):
    window = open_window("align", data / "object_a.ply", data / "object_b.ply", "--view")
    after = window.wait_until(lambda pixels: orange(pixels) > 500)
    before = window.change("b", after)
    window.change("Right", before)
    window.return_to("Left", before)
    window.return_to("a", after)
    assert green(window.change("c", after)) > 100 > green(after)
    window.return_to("c", after)
    window.press("q")
    assert window.process.communicate(timeout=60)[0].startswith("ok ")
    assert window.process.returncode == 0


def test_a_key_shows_the_clouds_in_their_own_colours(open_window, data, tmp_path):
    for name in ("object_a.ply", "object_b.ply"):
        points = regot.read(data / name).points
        levels = {"red": 20, "green": 200, "blue": 20}
        fields = {key: np.full(len(points), level, np.uint8) for key, level in levels.items()}
        regot.write(tmp_path / name, regot.Cloud(points, fields=fields))
    window = open_window("align", tmp_path / "object_a.ply", tmp_path / "object_b.ply", "--view")
    plain = window.wait_until(lambda pixels: orange(pixels) > 500)
    own = window.change("o", plain)
    assert green(own) > 500 and orange(own) < 50
    window.return_to("o", plain)


def test_ctrl_c_closes_the_window(open_window, data):
    window = open_window("view", data / "floorplan_a.csv")
    window.wait_until(lambda pixels: orange(pixels) > 100)
    window.process.send_signal(signal.SIGINT)
    assert window.process.wait(60) == 130


def test_with_no_display_nothing_is_started(cli, data, tmp_path):
    pair, output = (data / "object_a.ply", data / "object_b.ply"), tmp_path / "moved.ply"
    for arguments in (["view", pair[0]], ["align", *pair, "--view", "-o", output]):
        run = cli(*arguments, env={"DISPLAY": ""})
        assert (run.returncode, run.stdout) == (2, "")
        assert "no display" in run.stderr
    assert not output.exists()


def test_a_display_that_has_gone_is_named(cli, data, program, open3d):
    with virtual_screen(program) as display:
        pass
    run = cli("view", data / "object_a.ply", env={"DISPLAY": display})
    assert run.returncode == 2
    assert f"display {display} does not answer" in run.stderr
