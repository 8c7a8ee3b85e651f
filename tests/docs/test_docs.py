"""The README and docs/ say what is true: their examples run, and their links and options exist."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from harness import BUILD, ROOT, SIM

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
CUDA = Path(
    shutil.which("nvcc") or Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin/nvcc")
)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def commands_for(language, text, scratch):
    if language == "sh":
        return [["bash", "-euo", "pipefail", "-c", text]]
    source = scratch / {"ini": "policy.ini", "c": "example.c", "python": "example.py"}[language]
    source.write_text(text)
    if language == "ini":
        return [[BUILD / "sidestream", "check", source]]
    shimmed = [SIM, BUILD / "sidestream", "run", "--"]
    if language == "python":
        return [[*shimmed, sys.executable, source]]
    toolkit, program = CUDA.resolve().parent.parent, scratch / "example"
    headers = [f"-I{ROOT}/include", f"-I{toolkit}/include"]
    libraries = [f"-L{toolkit}/lib64", "-lcudart", "-ldl"]
    compiler = ["cc", "-Wall", "-Wextra", "-Werror", *headers, source, *libraries, "-o", program]
    return [compiler, [SIM, program], [*shimmed, program]]


@pytest.fixture
def checkout(tmp_path):
    """The repository as a reader sees it, whatever the build's folder is called."""
    folder = tmp_path / "checkout"
    folder.mkdir()
    for name in ("examples", "policies", "scripts", "tests"):
        (folder / name).symlink_to(ROOT / name)
    (folder / "build").symlink_to(BUILD)
    return folder


@each_page
def test_the_examples_run(page, checkout, tmp_path):
    env = {key: value for key, value in os.environ.items() if not key.startswith("SIDESTREAM")}
    env |= {
        "SIDESTREAM_BUILD_DIR": str(BUILD),
        "XDG_CONFIG_HOME": str(tmp_path),
        "XDG_RUNTIME_DIR": str(tmp_path),
        "PYTHONPATH": f"{ROOT}/python:{ROOT}/tests/sim",
    }
    for language, text in BLOCK.findall(page.read_text()):
        assert language in ("sh", "ini", "c", "python", "text"), text
        for command in commands_for(language, text, tmp_path) if language != "text" else ():
            done = subprocess.run(command, cwd=checkout, env=env, capture_output=True, text=True)
            assert done.returncode == 0, f"{text}\n{done.stdout}{done.stderr}"


@cache
def help_of(command):
    """A shell script has its help in its text."""
    first, *rest = command.split()
    if first == "sidestream":
        words = [BUILD / first, *rest, "--help"]
    elif ".py" in (ROOT / first).read_text():
        words = [ROOT / first, "--help"]
    else:
        return (ROOT / first).read_text()
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


@each_page
def test_commands_that_are_too_long_to_run_here_have_those_options(page):
    shown = [text for language, text in BLOCK.findall(page.read_text()) if language == "text"]
    call = re.compile(
        r"(scripts/[a-z-]+|sidestream [a-z]+\b)(.*?)(?: -- |\[-- |#|'|$)", re.MULTILINE
    )
    for command, arguments in call.findall("\n".join(shown)):
        for option in ["", *re.findall(r"--[a-z][a-z0-9-]*", arguments)]:
            passed_on = command == "scripts/build" and option == "--target"
            assert passed_on or option in help_of(command), f"{command} {option}"


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors_of(path), f"{target}#{anchor}"
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text()
