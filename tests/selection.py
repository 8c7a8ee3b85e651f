"""A pytest plug-in: which tests run, and in which order."""

import pytest
from harness import ROOT

# What --quick leaves out.
SLOW = [
    "real_programs",
    "shim/test_sanitizers.py",
    "scripts/test_gpu_check_script.py",
    "package",
    "builds",
    "footprints/test_decoders.py",
    "footprints/test_models.py",
    "hunter/test_pytorch_hunt.py",
    "shim/test_pytorch_compiled.py",
    "shim/test_pytorch.py",
    "hunter/test_hunt.py",
    "hunter/test_planted_bugs.py",
    "shim/test_faults.py",
    "shim/test_soak.py",
    "shim/test_aarch64.py",
    "shim/test_real_libraries.py",
    "real_driver",
    "hints/test_hints_in_python.py",
    "docs",
    "scripts",
    "benchmarks",
    "verify",
]
# The longest files start first, so that the workers end together.
ORDER = [*SLOW, "shim/test_same_results.py", "hints", "cli/test_cli_tune.py"]
# For the first use of a build or a download, on a busy machine.
SLOW_SECONDS = 900
REAL_PROGRAM_SECONDS = 3600


def rank(path):
    path = path.resolve()
    folders = (ROOT / "tests" / name for name in ORDER)
    return next((i for i, folder in enumerate(folders) if path.is_relative_to(folder)), len(ORDER))


def is_slow(path):
    return rank(path) < len(SLOW)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the core, which needs no PyTorch")
    parser.addoption("--all", action="store_true", help="also install and run the real programs")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: --quick leaves it out, though its file is in")
    if config.getoption("--quick") and config.getoption("--all"):
        raise pytest.UsageError("--quick and --all cannot be used together")


def pytest_ignore_collect(collection_path, config):
    return True if config.getoption("--quick") and is_slow(collection_path) else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    items.sort(key=lambda item: rank(item.path))
    core = []
    for item in items:
        if item.path.resolve().is_relative_to(ROOT / "tests/real_programs"):
            item.add_marker(pytest.mark.timeout(REAL_PROGRAM_SECONDS))
        elif is_slow(item.path) or item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.timeout(SLOW_SECONDS))
        else:
            core.append(item)
    if config.getoption("--quick"):
        config.hook.pytest_deselected(items=list(set(items) - set(core)))
        items[:] = core
