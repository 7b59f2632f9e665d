"""The `rltk <command>` script."""

import ast
import importlib
import importlib.util
import os
import sys
from collections.abc import Sequence
from pathlib import Path

_FOLDER = Path(__file__).parent.parent / "experiments"
_ALIAS = "_rltk_experiments"
COMMANDS = {path.stem: path for path in sorted(_FOLDER.glob("[a-z]*.py"))}
AGENTS = (
    "dqn",
    "pqn",
    "r2d2",
    "ppo",
    "sac",
    "tqc",
    "td3",
    "ddpg",
    "actor_critic",
    "trpo",
    "impala",
    "dpiqn",
)
TOOLS = ("evaluate", "export", "plot", "sweep")


def run(name: str, argv: Sequence[str] | None = None) -> int:
    """Runs one of the shipped commands, even where `experiments` names the user's own code."""
    if _ALIAS not in sys.modules:
        spec = importlib.util.spec_from_file_location(_ALIAS, _FOLDER / "__init__.py")
        assert spec and spec.loader
        sys.modules[_ALIAS] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_ALIAS])
    return importlib.import_module(f"{_ALIAS}.{name}").main(argv)


def _help() -> str:
    others = [name for name in COMMANDS if name not in (*AGENTS, *TOOLS)]
    groups = {"Agents": AGENTS, "Working with runs": TOOLS, "Other methods": others}
    lines = ["usage: rltk <command> [flags]; rltk <command> --help lists its flags"]
    for title, names in groups.items():
        lines += ["", f"{title}:"]
        for name in names:
            about = ast.get_docstring(ast.parse(COMMANDS[name].read_text("utf-8"))) or "\n"
            lines.append(f"  {name:<14}{about.splitlines()[0]}")
    return "\n".join(lines)


def main() -> int:
    name, *argv = sys.argv[1:] or ["--help"]
    if name in ("-h", "--help"):
        print(_help())
        return 0
    if name not in COMMANDS:
        print(f"error: unknown command {name!r}; try {', '.join(COMMANDS)}", file=sys.stderr)
        return 2
    # As under `python -m`, module:name flags find the user's files.
    sys.path.insert(0, os.getcwd())
    # The command is now the program, and reads its flags from `sys.argv`.
    sys.argv = [f"rltk {name}", *argv]
    return run(name)


if __name__ == "__main__":
    sys.exit(main())
