"""Runs each page's commands, in order, in one scratch folder for the page."""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest
from inputs import write_inputs
from pages import PAGES, ROOT, Command, commands_in

COMMANDS = [command for page in PAGES for command in commands_in(page)]
WORKING_FOLDERS = {"course.md": "examples"}

NEVER_RUN = {
    r"\b(apt|apt-get|pip) install\b|-m venv\b": "installs software",
    r"^(\w+=\S+ )*make\b": "builds, and installs what the build lacks",
    r"^env/bin/": "needs an installed wheel",
    r"\bcompute-sanitizer\b": "needs a GPU and the CUDA toolkit",
    r"\bbuild/(test-|gridstride-bench)|-m pytest\b|^scripts/lint\b": "is a test, a benchmark or a linter itself",
}
MEASURES_THE_MACHINE = r"--time\b|--sweep\b|^gridstride devices\b"
SIMULATOR_NOTE = r"note: no \w+ device here.*\n(  it may hide.*\n)?"
MISSING_COMPILER = r"(?s)^error: .*(pip install|apt install clang-19)"


def shell(text: str, folder: Path) -> subprocess.CompletedProcess[str]:
    path = os.pathsep.join([str(ROOT / "build"), str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(
        ["bash", "-o", "pipefail", "-c", text],
        cwd=folder,
        env={**os.environ, "PATH": path},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        timeout=300,
    )


@functools.cache
def absent_backends() -> list[str]:
    listing = subprocess.check_output([ROOT / "build" / "gridstride", "devices", "--json"])
    return [entry["backend"] for entry in json.loads(listing)["absent"]]


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory: pytest.TempPathFactory) -> Callable[[Path], Path]:
    @functools.cache
    def prepare(page: Path) -> Path:
        folder = tmp_path_factory.mktemp(page.stem)
        shutil.copytree(ROOT / "examples", folder / "examples")
        write_inputs(folder)
        return folder / WORKING_FOLDERS.get(page.name, "")

    return prepare


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: f"{command.page.name}:{command.line}")
def test_a_command_does_what_its_page_shows(command: Command, folder_of: Callable[[Path], Path]) -> None:
    place = f"{command.page.name}:{command.line}"
    for pattern, reason in NEVER_RUN.items():
        if re.search(pattern, command.text):
            pytest.skip(f"{place} {reason}")
    if (named := re.search(r"--device (cuda|opencl)", command.text)) and named[1] in absent_backends():
        pytest.skip(f"{place} needs a device for {named[1]}")

    result = shell(command.text, folder_of(command.page))
    printed = re.sub(SIMULATOR_NOTE, "", result.stdout)
    if result.returncode == 2 and re.search(MISSING_COMPILER, printed):
        pytest.skip(f"{place} needs a compiler: {printed}")

    assert result.returncode in ({0, 1} if "status" in command.varies else {command.status}), printed
    if command.output and "output" not in command.varies and not re.search(MEASURES_THE_MACHINE, command.text):
        assert command.shows(printed), f"{place} shows other output than this:\n{printed}"


def test_the_make_targets_that_are_named_exist() -> None:
    targets = set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    named = {
        target
        for page in PAGES
        for target in re.findall(r"(?m)(?:^|`)make ([a-z-]+)(?=`|$| [ A-Z#])", page.read_text())
    }
    assert "test" in named
    assert named <= targets


def test_a_transcript_is_read_and_compared(tmp_path: Path) -> None:
    page = tmp_path / "page.md"
    page.write_text("```cpp\nint x;\n```\n\n```\n$ first \\\n  more\na.c\n ...\nz\n$ second  # fails\n```\n")
    first, second = commands_in(page)
    assert (first.line, first.text, first.status, second.status) == (6, "first \\\n  more", 0, 1)
    assert first.shows("a.c\nz\n")
    assert first.shows("a.c\nm\nn\nz\n")
    assert not first.shows("abc\nz\n")
    assert not first.shows("a.c\nz\nmore\n")
