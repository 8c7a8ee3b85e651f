"""The lines that set up a process: a random policy, and the simulator's settings."""

from __future__ import annotations

from hunting.dice import Dice
from hunting.program import Op, Program, op

SECTIONS = {
    "lanes": "pool",
    "workspace_budget": "pool",
    "max_bytes": "prefetch",
    "part": "prefetch",
    "rename": "graph",
}


def random_rule(dice: Dice) -> Op:
    tests = {
        "m": f"..{dice.between(1, 4)}",
        "n": f"{dice.between(3, 6)}..",
        "k": f"{dice.between(1, 3)}..{dice.between(3, 5)}",
        "dtype": dice.pick(("f16,bf16", "f32", "f64")),
        "mode": dice.pick(("eager", "graph")),
    }
    chosen = {dice.pick(list(tests)) for _ in range(2)}
    return op(
        "rule",
        **{key: value for key, value in tests.items() if key in chosen},
        action=dice.pick(("inline", "inline", "auto", "reroute")),
        prefetch=dice.pick(("on", "off", "auto")),
        lane=dice.pick((None, None, None, "home", 1, "shared")),
        priority=dice.pick((None, None, "high")),
    )


def random_settings(dice: Dice, *, pressure: bool) -> Program:
    lines = [
        op(
            "simulator",
            seed=dice.between(1, 1 << 30),
            allocation_nodes=dice.chance(0.05),
            kernel_ns=dice.pick((None, 30000)),
            join_ns=dice.pick((None, None, 200000)),  # which makes branches lose their trial
            memory_mib=pressure and dice.pick((512, 1024, 2048)),
            traced=dice.chance(0.15),
        )
    ]
    if dice.chance(0.4 if pressure else 0.03):
        return lines
    lines.append(
        op(
            "policy",
            lanes=dice.pick((None, 1, 2, 2, 3, 3, 4, 4, 8)),
            workspace_budget=dice.pick((None, None, None, "2GiB", "64MiB", "20MiB", "3MiB")),
            max_bytes=dice.pick((None, None, 16, 100, 4096)),
            part=dice.pick((None, "slices")),
            rename=dice.pick(("on", "on", "on", None, "off")),
        )
    )
    lines += [random_rule(dice) for _ in range(dice.pick((0, 0, 0, 1, 2)))]
    if dice.chance(0.93):
        lines.append(op("rule", action="reroute", prefetch=dice.pick(("on", "on", "auto", "off"))))
    elif dice.chance(0.5):
        lines.append(op("rule", mode="eager", action="auto"))
    return lines


def policy_text(program: Program) -> str:
    sections: dict[str, list[str]] = {}
    for number, (kind, fields) in enumerate(program):
        for key, value in fields.items() if kind in ("policy", "rule") else ():
            section = f"rule {number}" if kind == "rule" else SECTIONS.get(key, "pool")
            sections.setdefault(section, []).append(f"{key} = {value}\n")
    return "".join(f"[{name}]\n{''.join(lines)}" for name, lines in sections.items())
