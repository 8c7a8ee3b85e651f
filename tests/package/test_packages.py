"""Each way of installing, tried outside the checkout. Those at the end run on glibc 2.28 itself."""

import json
import os
import re
import shutil
import sys

import pytest
from harness import BUILD, FORCE, ROOT, SHIM, assert_same, run
from installs import need_command, succeed
from machines import get_machine
from packages import FOLDER, build_packages, wheel_prefix

DECODER = [BUILD / "examples/decoder", "--steps", "1"]
VERSION = succeed(BUILD / "sidestream", "--version").split()[1]


def assert_does_the_main_job(prefix, path=None):
    """The command is found on a PATH that has no build tree, and `path` if given is all of it."""
    start = ["env", "--chdir=/", f"PATH={path or prefix / 'bin'}", "sidestream"]
    library = run([*start, "--lib-path"], sim=False).stdout.strip()
    assert os.path.samefile(library, prefix / "lib/libsidestream.so")
    shimmed = run([*start, "run", "--", *DECODER], policy=FORCE)
    assert_same(shimmed, run(DECODER))
    assert shimmed.stats["gemms_rerouted"] > 0 and shimmed.stats["prefetches"] > 0
    policies = sorted(path.name for path in (prefix / "share/sidestream/policies").iterdir())
    assert policies == sorted(path.name for path in (ROOT / "policies").iterdir())


BINDING = """\
import ctypes, json, sidestream
assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
print(json.dumps([sidestream.__file__, sidestream.stats()]))
"""


def assert_pip_installs(folder, *arguments, path):
    environment = folder / "environment"
    succeed(sys.executable, "-m", "venv", "--without-pip", environment)
    pip = [sys.executable, "-m", "pip", "--python", environment]
    python = environment / "bin/python"
    env = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | {"PATH": path}
    succeed(*pip, "install", "--no-cache-dir", *arguments, cwd=folder, env=env)
    assert_does_the_main_job(environment)
    assert succeed(python, "-I", "-m", "sidestream", "--version") == f"sidestream {VERSION}\n"

    done = run([environment / "bin/sidestream", "run", "--", python, "-I", "-c", BINDING])
    assert done.status == 0, done.stderr
    module, stats = json.loads(done.stdout)
    assert module.startswith(str(environment)) and "pid" in stats  # only the shim gives that
    assert os.path.exists(module.replace("__init__.py", "py.typed"))

    succeed(*pip, "uninstall", "--yes", "sidestream")
    assert [path for path in environment.rglob("*sidestream*") if path.is_file()] == []


def test_pip_installs_the_wheel_with_no_compiler_and_no_network(tmp_path):
    wheel = shutil.copy(build_packages()[".whl"], tmp_path)
    assert re.search(rf"sidestream-{VERSION}-py3-none-manylinux_2_28_\w+\.whl$", wheel)
    assert_pip_installs(tmp_path, "--no-index", wheel, path=str(tmp_path / "nothing"))


def test_pip_installs_from_a_git_url(tmp_path):
    """The repository is a new one with the working tree's files, so uncommitted work counts."""
    repository = tmp_path / "repository"
    ignored = shutil.ignore_patterns("__pycache__")
    for folder in ("cli", "cmake", "include", "policies", "policy", "python", "scripts", "shim"):
        shutil.copytree(ROOT / folder, repository / folder, ignore=ignored)
    for file in (".gitignore", "CMakeLists.txt", "README.md", "pyproject.toml"):
        shutil.copy(ROOT / file, repository)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=All"]):
        succeed(*git, *command)
    unoptimized = "--config-settings=cmake.build-type=None"  # the wheel's build is optimized
    url = f"git+{repository.as_uri()}"
    assert_pip_installs(tmp_path, unoptimized, url, path=os.environ["PATH"])


def test_the_deb(tmp_path):
    deb = build_packages()[".deb"]
    fields = succeed("dpkg-deb", "--field", deb, "Package", "Version", "Depends")
    assert fields == f"Package: sidestream\nVersion: {VERSION}\nDepends: libc6 (>= 2.28)\n"
    succeed("dpkg-deb", "--extract", deb, tmp_path)
    assert_does_the_main_job(tmp_path / "usr")
    assert [path.name for path in tmp_path.iterdir()] == ["usr"]
    assert len(list(tmp_path.rglob("libsidestream.so"))) == 1


# Each prints the folders in which the shell looks for completions.
COMPLETION_FOLDERS = {
    "bash": ("sidestream", "echo /usr/share/bash-completion/completions"),
    "zsh": ("_sidestream", "print -l $fpath"),
    "fish": ("sidestream.fish", "string join \\n $fish_complete_path"),
}


@pytest.mark.parametrize("shell", COMPLETION_FOLDERS)
def test_each_shell_finds_the_debs_completion(tmp_path, shell):
    need_command(shell, shell)
    succeed("dpkg-deb", "--extract", build_packages()[".deb"], tmp_path)
    name, listing = COMPLETION_FOLDERS[shell]
    folders = succeed(shell, "-c", listing, env={"PATH": os.environ["PATH"], "HOME": tmp_path})
    (found,) = {
        path.relative_to(tmp_path / "usr")
        for folder in folders.split()
        if (path := tmp_path / folder[1:] / name).exists()
    }
    script = succeed(BUILD / "sidestream", "completion", shell)
    assert (tmp_path / "usr" / found).read_text() == (wheel_prefix() / found).read_text() == script


def test_the_tarball_through_a_link_to_its_command(tmp_path):
    succeed("tar", "--extract", "--file", build_packages()[".gz"], "--directory", tmp_path)
    (prefix,) = tmp_path.iterdir()
    (tmp_path / "sidestream").symlink_to(prefix / "bin/sidestream")
    assert_does_the_main_job(prefix, path=tmp_path)


def test_a_package_build_has_no_simulator_and_no_tests():
    build_packages()
    folders = {path.name for path in (FOLDER / "tree").iterdir()}
    assert "shim" in folders and not folders & {"sim", "tests", "examples", "benchmarks"}


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """What `cmake --install` made, moved to another folder."""
    folder = tmp_path_factory.mktemp("installed")
    succeed("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "second")


def test_an_installation_works_after_a_move(moved):
    assert_does_the_main_job(moved)
    for path in [*moved.rglob("*.cmake"), *moved.rglob("*.pc")]:
        text = path.read_text()
        assert str(moved.parent) not in text and str(ROOT) not in text, path


USER = "#include <sidestream.h>\nint main(void) { return 0; }\n"
USERS_PROJECT = """\
cmake_minimum_required(VERSION 3.20)
project(user C)
find_package(sidestream {version} REQUIRED)
add_executable(user user.c)
target_link_libraries(user PRIVATE sidestream::hints)
file(GENERATE OUTPUT paths CONTENT
     "$<TARGET_FILE:sidestream::shim> $<TARGET_FILE:sidestream::command>")
"""


def test_cmake_finds_it(moved, tmp_path):
    (tmp_path / "user.c").write_text(USER)
    (tmp_path / "CMakeLists.txt").write_text(USERS_PROJECT.format(version=VERSION))
    succeed("cmake", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={moved}")
    succeed("cmake", "--build", tmp_path)
    assert "sidestream" not in succeed("readelf", "--dynamic", tmp_path / "user")
    paths = (tmp_path / "paths").read_text()
    assert paths == f"{moved}/lib/libsidestream.so {moved}/bin/sidestream"


def test_pkg_config_finds_it(moved, tmp_path):
    need_command("pkg-config", "pkg-config")

    def ask(*options):
        env = os.environ | {"PKG_CONFIG_PATH": str(moved / "lib/pkgconfig")}
        return succeed("pkg-config", *options, "sidestream", env=env).split()

    assert ask("--modversion") == [VERSION]
    assert os.path.samefile(*ask("--variable=preload"), moved / "lib/libsidestream.so")
    flags = ask("--cflags", "--libs")
    succeed("cc", "-x", "c", "-", *flags, "-o", tmp_path / "user", input=USER)


def test_the_man_page_has_every_command_option_and_key(moved):
    need_command("groff", "groff-base")
    command = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", moved / "share/man/man1/sidestream.1"]
    page = run(command, sim=False)
    assert (page.status, page.stderr) == (0, "")
    sidestream = moved / "bin/sidestream"
    words = re.findall(r"^  (\S+)", succeed(sidestream, "--help"), re.MULTILINE)
    for name in [word for word in words if not word.startswith("-")]:
        words += re.findall(r"^  (--\S+)", succeed(sidestream, name, "--help"), re.MULTILINE)
    words += [
        key["key"] for key in json.loads(succeed(sidestream, "check", "--keys", "--json"))["keys"]
    ]
    assert len(words) > 35
    starts = {line.split()[0] for line in page.stdout.splitlines() if line.strip()}
    assert set(words) - starts == set()


def newest_glibc_needed(binary):
    needs = succeed("readelf", "--version-info", binary).partition("Version needs")[2]
    names = re.findall(r"Name: (\S+)", needs)
    return max(tuple(map(int, name.removeprefix("GLIBC_").split("."))) for name in names)


@pytest.mark.parametrize("file", ["lib/libsidestream.so", "bin/sidestream"])
def test_the_wheel_needs_only_glibc_2_28(file):
    binary = wheel_prefix() / file
    assert newest_glibc_needed(binary) <= (2, 28)
    dynamic = succeed("readelf", "--dynamic", binary)
    needed = set(re.findall(r"NEEDED.*\[(?:lib)?([a-z]+)", dynamic))
    assert needed <= {"c", "dl", "pthread", "ld", *(["m"] if file.startswith("bin") else [])}
    assert "dl" in needed or file.startswith("bin")
    assert "PATH)" not in dynamic


def test_the_wheels_shim_exports_what_the_tested_one_does():
    def exports(library):
        return succeed("nm", "--dynamic", "--defined-only", "--format=just-symbols", library)

    assert exports(wheel_prefix() / "lib/libsidestream.so") == exports(SHIM)


@pytest.mark.parametrize("program", ["scenarios", "scenarios_cuda12"])
@pytest.mark.parametrize("name", ["layers-eager", "layers-graph", "threads"])
def test_the_one_shim_serves_cuda_12_and_13_on_glibc_2_28(program, name):
    machine = get_machine("glibc-2.28")
    command = [machine.build / "tests" / program, name]
    shimmed = machine.run(command, preload=[machine.shim])
    assert_same(shimmed, machine.run(command))
    assert shimmed.stats["gemms_rerouted"] > 0


def test_the_command_runs_on_glibc_2_28():
    machine = get_machine("glibc-2.28")
    done = machine.run([wheel_prefix() / "bin/sidestream", "check", "--json", "/dev/null"])
    assert json.loads(done.stdout)["valid"], done.stderr
