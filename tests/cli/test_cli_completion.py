"""Completion, in the real shells: a line is typed at a terminal, with a tab, and read back."""

import os
import pty
import re
import subprocess
from contextlib import contextmanager

import pytest
from installs import need_command

# In each, Ctrl-T prints the line between marks and clears it. `tool` has a completion of its own.
BASH = r"""
show() { printf '\n<<%s>>\n' "$READLINE_LINE"; READLINE_LINE=; }
bind -x '"\C-t": show'
complete -W --tools-own tool
source <(sidestream completion bash)
"""
ZSH = r"""
autoload -U compinit; compinit -u -D
show() { printf '\n<<%s>>\n' "$BUFFER"; BUFFER=; }
zle -N show; bindkey -e; bindkey '^T' show
_tool() { compadd -- --tools-own; }; compdef _tool tool
source <(sidestream completion zsh)
"""
FISH = r"""
function show; printf '\n<<%s>>\n' (commandline); commandline ''; end
bind \ct show
set fish_autosuggestion_enabled 0
complete -c tool -l tools-own
sidestream completion fish | source
"""
LIBRARY = "/usr/share/bash-completion/bash_completion"
SHELLS = {
    "bare bash": (["bash", "--rcfile", "start", "-i"], "start", BASH),
    "bash": (["bash", "--rcfile", "start", "-i"], "start", f"source {LIBRARY}" + BASH),
    "zsh": (["zsh", "--no-globalrcs", "-i"], ".zshrc", ZSH),
    "fish": (["fish", "--no-config", "--init-command", "source start", "-i"], "start", FISH),
}


@contextmanager
def terminal(sidestream, name):
    command, start_file, start = SHELLS[name]
    need_command(command[0], command[0])
    if name == "bash":
        need_command("dh_bash-completion", "bash-completion")
    (sidestream.folder / start_file).write_text(start + "echo '<<ready>>'\n")
    path = f"{sidestream.executable.parent}:{os.environ['PATH']}"
    screen, device = pty.openpty()
    shell = subprocess.Popen(
        ["setsid", "--ctty", *command],
        env=sidestream.environment | {"PATH": path, "TERM": "xterm"},
        cwd=sidestream.folder,
        **dict.fromkeys(["stdin", "stdout", "stderr"], device),
    )
    os.close(device)

    def read_line():
        shown = b""
        while not (line := re.search(rb"<<(.*)>>", shown)):
            shown += os.read(screen, 4096)
        return line[1].decode()

    def type_keys(keys):
        os.write(screen, f"{keys}\x14".encode())
        return read_line().rstrip()

    try:
        assert read_line() == "ready"
        yield type_keys
    finally:
        shell.kill()
        shell.wait()
        os.close(screen)


# What is typed after "sidestream ", and what the tab adds.
LINES = [
    ("doc", "tor"),
    ("--lib", "-path"),
    ("help tu", "ne"),
    ("completion z", "sh"),
    ("diff --ready-t", "imeout"),
    ("tune --he", "lp"),
    ("check --json --js", ""),
    ("diff --ignore a --ign", "ore"),
    ("run --policy plan", "ned.ini"),
    ("run --policy=plan", "ned.ini"),
    ("run --policy ~/plan", "ned.ini"),
    ("tune --force --output two", r"\ words.ini"),
    ("diff --pairs plan", ""),
    ("diff --load a-prog", "ram-of-mine"),
    ("check plan", "ned.ini"),
    ("check planned.ini plan", ""),
    ("report reco", "rds/"),
    ("run -- a-prog", "ram-of-mine"),
    ("run a-prog", "ram-of-mine"),
    ("run -- bin/a-prog", "ram-of-mine"),
    ("diff --ignore=a:b --ready 'a b' -- a-prog", "ram-of-mine"),
    ("run -- a-program-of-mine plan", "ned.ini"),
    ("run -- a-program-of-mine --pol", ""),
    ("nonsense plan", ""),
]
PROGRAMS_OWN = [
    ("run -- tool --too", "ls-own"),
    ("diff --policy=planned.ini --json tool --too", "ls-own"),
]


@pytest.fixture
def shimmed_process(sidestream):
    """Its arguments would do harm if a shell took them for code."""
    command = [
        sidestream.executable,
        "run",
        "sh",
        "-c",
        "echo; read x",
        "$(touch harm)\n`touch harm`",
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=sidestream.environment, **pipes) as process:
        process.stdout.readline()
        yield str(process.pid)


@pytest.mark.parametrize("shell", SHELLS)
def test_a_tab_completes_the_line(sidestream, shimmed_process, shell):
    for name in ("planned.ini", "two words.ini", "bin/a-program-of-mine", "bin/tool"):
        (sidestream.folder / name).touch(0o755)
    (sidestream.folder / "records").mkdir()
    lines = LINES + (PROGRAMS_OWN if shell != "bare bash" else [])
    with terminal(sidestream, shell) as type_keys:
        completed = [type_keys(f"sidestream {typed}\t") for typed, _ in lines]
        assert completed == [f"sidestream {typed}{added}" for typed, added in lines]
        for path in ("bin", "~/bin"):
            assert type_keys(f"{path}/sidestream doc\t") == f"{path}/sidestream doctor"
        # A whole word gets a space after it.
        assert type_keys(f"sidestream off {shimmed_process}\tx").endswith(f"{shimmed_process} x")
    assert not (sidestream.folder / "harm").exists()


def offered(sidestream, *words):
    _, *lines = sidestream("__complete", *words).stdout.splitlines()
    return dict(line.split("\t") for line in lines)


def test_every_command_and_option_in_the_help_is_offered(sidestream):
    def listed(*words):
        return set(re.findall(r"^  ([\w-]+)", sidestream("help", *words).stdout, re.MULTILINE))

    commands = offered(sidestream, "").keys()
    assert len(commands) >= 10 and commands | offered(sidestream, "-").keys() == listed()
    for command in commands:
        assert offered(sidestream, command, "-").keys() == listed(command) | {"--help"}


@pytest.mark.parametrize("command", ["off", "on", "report"])
def test_only_processes_with_the_shim_are_offered(sidestream, shimmed_process, command):
    processes = offered(sidestream, command, "")
    assert processes[shimmed_process].endswith(r"$(touch harm)\x0a`touch harm`")
    assert str(os.getpid()) not in processes
