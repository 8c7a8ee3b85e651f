"""Writes the man page from what the command says of itself, so that the two cannot disagree."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

VARIABLES = {
    "SIDESTREAM": "With the value off, every call passes through.",
    "SIDESTREAM_POLICY": "The policy file.",
    "SIDESTREAM_STATS": "A file for one JSON object of counters, written at exit.",
    "SIDESTREAM_TRACE": "A file for a timeline that Perfetto opens.",
    "SIDESTREAM_LOG": "The level of the messages on standard error.",
}
FILES = {
    "$XDG_CONFIG_HOME/sidestream/policy.ini": "The policy, if none is named. "
    "Without XDG_CONFIG_HOME, the folder is ~/.config.",
    "/etc/sidestream/policy.ini": "The policy, if the user has none.",
    "PREFIX/share/sidestream/policies/": "Commented policies to start from.",
}


def escape(text: str) -> str:
    text = " ".join(text.split()).replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return r"\&" + re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text)


def item(term: str, meaning: str) -> str:
    return f".TP\n\\fB{escape(term)}\\fR\n{escape(meaning)}"


def paragraph(text: str) -> Iterator[str]:
    """Help indents a table's rows by two spaces, and puts two or more after each term."""
    if not text.startswith("  "):
        yield f".PP\n{escape(text)}"
        return
    for row in re.split(r"\n(?=  \S)", text):
        term, *meaning = re.split(r"\s{2,}", row.strip(), maxsplit=1)
        yield item(term, "".join(meaning))


def page(command: str) -> Iterator[str]:
    def say(*arguments: str) -> str:
        return subprocess.check_output([command, *arguments], text=True).rstrip()

    usage, summary, commands, *options = say("--help").split("\n\n")
    yield f'.TH SIDESTREAM 1 "" "{say("--version")}"\n.ad l\n.nh'
    yield ".SH NAME\nsidestream \\- speed up CUDA inference without changing its results"
    yield f".SH SYNOPSIS\n{escape(usage.removeprefix('usage:'))}"
    yield f".SH DESCRIPTION\n{escape(summary)}\n.SH OPTIONS"
    for text in options:
        yield from paragraph(text)

    yield ".SH COMMANDS"
    for name in re.findall(r"^  (\S+)", commands, re.MULTILINE):
        usage, *texts = say(name, "--help").split("\n\n")
        yield f".SS {name}\n\\fB{escape(usage.removeprefix('usage:'))}\\fR"
        for text in texts:
            yield from paragraph(text)

    yield ".SH POLICY\nA policy is an INI file. The first rule whose tests all pass decides."
    heading = None
    for key in json.loads(say("check", "--keys", "--json"))["keys"]:
        above, heading = heading, f"[{key['section']}]" if key["section"] else "Above the sections"
        if key["section"] == "rule":
            heading = "What a [rule NAME] " + ("tests" if key["is_test"] else "sets")
        if heading != above:
            yield f".SS {heading}"
        meaning = f"{key['help']} Values: {key['values']}."
        meaning += f" Default: {key['default']}." if key["default"] else ""
        meaning += f" {key['variable']} overrides it." if key["variable"] else ""
        yield item(key["key"], meaning)

    for title, table in ("ENVIRONMENT", VARIABLES), ("FILES", FILES):
        yield f".SH {title}"
        yield from (item(term, meaning) for term, meaning in table.items())
    yield ".SH SEE ALSO\n.BR ld.so (8)"


if __name__ == "__main__":
    Path(sys.argv[2]).write_text("".join(f"{part}\n" for part in page(sys.argv[1])))
