"""The README and docs/ say what is true: their examples run, and their links and options exist."""

import json
import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from harness import BUILD, ROOT, SIM

README = ROOT / "README.md"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
SOURCE_FOLDERS = ("benchmarks", "cli", "cmake", "examples", "include", "scripts", "shim", "tests")
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
CUDA = Path(
    shutil.which("nvcc") or Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin/nvcc")
)
CALL = re.compile(r"(scripts/[a-z-]+|sidestream [a-z]+\b)(.*?)(?: -- |\[-- |#|'|$)", re.MULTILINE)
NOT_RUN_HERE = ("text", "dockerfile", "yaml")  # for those two, see test_container_recipes.py
LINK = re.compile(r"\]\((?!https:)([^)#]*)#?([^)]*)\)")


def examples_of(page):
    return [block for block in BLOCK.findall(page.read_text()) if block[0] not in NOT_RUN_HERE]


def calls_of(page):
    """Each command that a page only shows, with its options."""
    shown = [text for language, text in BLOCK.findall(page.read_text()) if language == "text"]
    calls = CALL.findall("\n".join(shown))
    return [(command, re.findall(r"--[a-z][a-z0-9-]*", words)) for command, words in calls]


def links_of(page):
    return LINK.findall(page.read_text())


def each_page_with(things_of, *, at_least):
    """A page with nothing to check is no case. The floor notices a broken pattern."""
    assert sum(len(things_of(page)) for page in PAGES) >= at_least
    return pytest.mark.parametrize("page", [*filter(things_of, PAGES)], ids=lambda page: page.name)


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


@each_page_with(examples_of, at_least=15)
def test_the_examples_run(page, checkout, tmp_path):
    env = {key: value for key, value in os.environ.items() if not key.startswith("SIDESTREAM")}
    env |= {
        "SIDESTREAM_BUILD_DIR": str(BUILD),
        "XDG_CONFIG_HOME": str(tmp_path),
        "XDG_RUNTIME_DIR": str(tmp_path),
        "PYTHONPATH": f"{ROOT}/python:{ROOT}/tests/sim",
    }
    for language, text in examples_of(page):
        assert language in ("sh", "ini", "c", "python"), text
        for command in commands_for(language, text, tmp_path):
            done = subprocess.run(command, cwd=checkout, env=env, capture_output=True, text=True)
            assert done.returncode == 0, f"{text}\n{done.stdout}{done.stderr}"


@cache
def help_of(command):
    """A shell script has its help in its first comment, or in its line of usage."""
    first, *rest = command.split()
    if first == "sidestream":
        words = [BUILD / first, *rest, "--help"]
    elif ".py" in (ROOT / first).read_text():
        words = [ROOT / first, "--help"]
    else:
        return "\n".join(re.findall(r"^#.*|usage: .*", (ROOT / first).read_text(), re.MULTILINE))
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


@each_page_with(calls_of, at_least=20)
def test_commands_that_are_too_long_to_run_here_have_those_options(page):
    for command, options in calls_of(page):
        known = set(re.findall(r"--[a-z][a-z0-9-]*", help_of(command)))
        passed_on = {"--target"} if command == "scripts/build" else set()
        assert set(options) - passed_on <= known, command


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page_with(links_of, at_least=60)
def test_the_links_lead_somewhere(page):
    for target, anchor in links_of(page):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors_of(path), f"{target}#{anchor}"


def test_the_readme_links_to_every_page():
    linked = {ROOT / target for target, _ in links_of(README)}
    assert set(PAGES) - linked - {README} == set()


def test_the_pages_that_code_and_messages_name_exist():
    sources = [path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*")]
    named = {
        (page.decode(), str(path.relative_to(ROOT)))
        for path in sources
        if path.is_file() and path.suffix != ".pyc"
        for page in re.findall(rb"docs/[\w-]+\.md", path.read_bytes())
    }
    assert len(named) >= 10
    assert {(page, source) for page, source in named if not (ROOT / page).exists()} == set()


def test_every_key_of_a_policy_is_documented():
    listing = subprocess.check_output([BUILD / "sidestream", "check", "--json", "--keys"])
    keys = {entry["key"] for entry in json.loads(listing)["keys"]}
    assert len(keys) >= 28
    assert keys - set(re.findall(r"`(\w+)`", (ROOT / "docs/policy.md").read_text())) == set()


def test_every_metric_is_documented():
    source = (ROOT / "cli/report/prometheus.c").read_text()
    rows = re.findall(r'(GAUGE|COUNTER)\(\s*"(\w+)"', source)
    names = {name + "_total" * (kind == "COUNTER") for kind, name in rows}
    assert len(names) >= 16
    assert names - set(re.findall(r"`(\w+)`", (ROOT / "docs/operating.md").read_text())) == set()
