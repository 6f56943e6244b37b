"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^regot (?:.*\\\n)*.*", re.MULTILINE)
STATUS = re.compile(r"# Exits with (\d)")  # An example that shows a refusal says so.
NEEDS_DISPLAY_OR_CLUSTER = re.compile(r"--view|--scheduler|^regot view (?!.*--screenshot)", re.S)


def program_of(text):
    """A page's examples as one Python program, each on the line where the page has it."""
    lines = [""] * (text.count("\n") + 1)
    for block in BLOCK.finditer(text):
        first = text.count("\n", 0, block.start(2))
        if block[1] == "python":
            lines[first : first + block[2].count("\n")] = block[2].split("\n")[:-1]
            continue
        for command in COMMAND.finditer(block[2]):
            if not NEEDS_DISPLAY_OR_CLUSTER.search(command[0]):
                status = int(stated[1]) if (stated := STATUS.search(command[0])) else 0
                call = f"__import__('subprocess').call({command[0]!r}, shell=True)"
                lines[first + block[2].count("\n", 0, command.start())] = (
                    f"assert {call} == {status}"
                )
    return "\n".join(lines)


def run(program, folder):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    return subprocess.run(
        [sys.executable, "-c", program],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        timeout=900,
    )


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if program_of(text_of(page)).strip()],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, data, tmp_path, request):
    program = program_of(text_of(page))
    if "open3d" in program:
        request.getfixturevalue("open3d")
    shutil.copytree(data, tmp_path / "data")
    done = run(program, tmp_path)
    assert done.returncode == 0, done.stderr


def test_a_broken_example_is_caught_at_its_line(tmp_path):
    page = "```python\nx = 1\n```\n```sh\nregot --version\nregot align \\\n  a.ply b.ply\n```\n"
    done = run(program_of(page), tmp_path)
    assert done.returncode == 1
    assert "line 6" in done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", BLOCK.sub("", text_of(page))):
        path = page.parent / name if name else page
        assert path.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(path).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
