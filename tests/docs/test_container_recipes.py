"""The recipes of docs/operating.md, with a folder for each image and volume. No engine runs."""

import re
import shlex
import shutil
import time

import psutil
import pytest
import yaml
from harness import BUILD, ROOT, SCENARIOS, SIM
from installs import succeed

PAGE = (ROOT / "docs/operating.md").read_text()
PATH = re.compile(r"(?<![\w.}])/(?:opt|tmp|run|shared|metrics)\b[\w./*-]*")


def block(language):
    (text,) = re.findall(rf"^```{language}\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL)
    return text


def placed(text, root, mounts=()):
    """With each path as it is from outside the container."""

    def outside(match):
        for mount, folder in mounts:
            if f"{match[0]}/".startswith(f"{mount}/"):
                return f"{folder}{match[0].removeprefix(mount)}"
        return f"{root}{match[0]}"

    return PATH.sub(outside, text)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """For each stage of the Dockerfile, its root and its variables. The last is named `server`."""
    context = tmp_path_factory.mktemp("context")
    succeed("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "TGZ", "-B", context)
    stages = {}
    for instruction, rest in re.findall(r"(?m)^(\w+) (.*)", block("dockerfile")):
        words = rest.split()
        if instruction == "FROM":
            root, variables = tmp_path_factory.mktemp("image"), {}
            stages[words[2] if words[1:] else "server"] = root, variables
            for name in ("opt", "tmp"):
                (root / name).mkdir()
        elif instruction == "COPY" and words[0].startswith("--from="):
            source, _ = stages[words[0].removeprefix("--from=")]
            shutil.copytree(placed(words[1], source), placed(words[2], root))
        elif instruction == "COPY":
            (tarball,) = context.glob(words[0])
            shutil.copy(tarball, placed(words[1], root))
        elif instruction == "RUN":
            succeed("sh", "-c", placed(rest, root))
        elif instruction == "ENV":
            variables.update([placed(rest, root).split("=")])
        else:
            assert instruction == "ARG"
    return stages


def test_the_dockerfiles_image_runs_under_the_shim_and_has_the_command(shell, images):
    _, variables = images["server"]
    settings = [f'{name}="{value}"' for name, value in variables.items()]
    script = f"export {' '.join(settings)}; {SCENARIOS} layers-graph; sidestream report"
    assert "sidestream report: scenarios" in shell.run(SIM, "sh", "-ec", script).out


def test_the_pod_runs_an_unchanged_server_under_the_shim_and_scrapes_it(shell, images):
    pod = yaml.safe_load(block("yaml"))["spec"]
    containers = {each["name"]: each for each in pod["initContainers"] + pod["containers"]}
    volumes = {each["name"]: shell.folder / each["name"] for each in pod["volumes"]}
    for folder in volumes.values():
        folder.mkdir()

    def inside(name, words):
        container = containers[name]
        root = images[container["image"]][0] if container["image"] in images else "/nonexistent"
        mounts = [(each["mountPath"], volumes[each["name"]]) for each in container["volumeMounts"]]
        return [placed(word, root, mounts) for word in words]

    shell.run(*inside("copy-sidestream", containers["copy-sidestream"]["command"]))
    settings = inside("server", ["{name}={value}".format(**v) for v in containers["server"]["env"]])
    (collected,) = inside("node-exporter", containers["node-exporter"]["args"][-1:])
    scraped = volumes["metrics"] / "sidestream.prom"
    assert collected.endswith(f"={scraped.parent}")
    with shell.start(SIM, "env", *settings, SCENARIOS, "step_by_step") as server:
        pid = server.stdout.readline().split()[0]
        status = shlex.split(re.search(r"kubectl exec .* -- (.* status)", PAGE)[1])
        assert pid in shell.run("env", *settings, *inside("server", status)).out
        with shell.start(*inside("metrics", containers["metrics"]["command"])) as metrics:
            loop = psutil.Process(metrics.pid)
            while not (sleeps := [each for each in loop.children() if is_sleep(each)]):
                time.sleep(0.01)
            for process in (loop, *sleeps):
                process.terminate()
        assert server.communicate()[1] == ""
    assert re.search(rf'(?m)^sidestream_on{{pid="{pid}",.*}} 1$', scraped.read_text())
    assert len(list(volumes["records"].glob(f"sidestream-*/{pid}.record"))) == 1


def is_sleep(process):
    try:
        return process.name() == "sleep"
    except psutil.NoSuchProcess:
        return False
