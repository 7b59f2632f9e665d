"""The step before absl: expanding flagfiles, and bringing each flag to absl's spelling.

absl's own reader silently skips or misreads a line with a byte-order mark, quotes or a comment.
"""

import difflib
import filecmp
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from absl import flags

from rltk.errors import UserError
from rltk.files import user_path
from rltk.settings.absl_flags import SettingFlag
from rltk.settings.flagfile import escape, read_flagfile

_SPECIAL = ("flagfile", "undefok")
# Importing TensorFlow or starting absl.app defines these, so `flags_into_string()` writes them.
_INCIDENTAL = (
    *("delta_threshold", "hbm_oom_exit", "runtime_oom_exit", "tt_check_filter"),
    *("tt_single_core_summaries", "op_conversion_fallback_to_while_loop", "xml_output_file"),
    *("test_random_seed", "test_randomize_ordering_seed", "test_srcdir", "test_tmpdir"),
    *("help", "helpfull", "helpshort", "helpxml", "only_check_flags"),
)


class Mention(NamedTuple):
    """One flag as absl takes it: `word`. `where` names its file and line, to start a message."""

    name: str
    word: str
    where: str
    in_recipe: bool


class Expansion:
    """A command line as flag `mentions`, in order, and the `arguments` that are not flags."""

    def __init__(self, argv: Sequence[str], known: flags.FlagValues, recipes: Path | None) -> None:
        self._known, self._recipes = known, recipes
        self.mentions: list[Mention] = []
        self.arguments: list[str] = []
        words = list(argv)
        while words and (word := words.pop(0)) != "--":
            if word == "-" or not word.startswith("-"):
                self.arguments.append(word)
                continue
            spelling, sign, text = word.lstrip("-").partition("=")
            if not spelling:
                raise UserError(f"stray word {word!r}; write flags as --name=value")
            value = text if sign else self._take_value(self._resolve(spelling)[0], words)
            self.mentions += self._expand(spelling, value, "", [])
        self.arguments += words

    def _take_value(self, name: str, words: list[str]) -> str | None:
        """Removes and returns the next word, if it is the value of the flag `name`."""
        if not words or words[0].startswith("--"):
            return None
        if self._takes_value(name):
            return words.pop(0)
        if name in self._known and words[0].lower() in ("true", "false"):
            raise UserError(f"stray word {words[0]!r}; write --{name}={words[0].lower()}")
        return None

    def _takes_value(self, name: str) -> bool:
        return name in _SPECIAL or (name in self._known and not self._known[name].boolean)

    def _resolve(self, spelling: str) -> tuple[str, bool]:
        """The flag's name, and whether it was written `--noname`."""
        for name in (spelling, spelling.lower().replace("-", "_")):
            if name in self._known or name in _SPECIAL:
                return name, False
            positive = name.removeprefix("no").removeprefix("_")
            if positive in self._known and self._known[positive].boolean:
                return positive, True
        return spelling, False

    def _expand(
        self, spelling: str, text: str | None, where: str, open_files: list[Path]
    ) -> Iterator[Mention]:
        name, negated = self._resolve(spelling)
        if negated and text is not None:
            raise UserError(f"{where}--{spelling} takes no value")
        if text is None and self._takes_value(name):
            raise UserError(f"{where}--{name} needs a value")
        if name == "flagfile":
            if text:
                path = self._find(text, where, open_files)
                for line in read_flagfile(path):
                    yield from self._expand(*line, [*open_files, path])
        elif name in self._known or not open_files or name.removeprefix("no") not in _INCIDENTAL:
            if text and open_files and name in self._known:
                text = escape(text) if isinstance(self._known[name], SettingFlag) else text
            word = f"--{'no' * negated}{name}{'' if text is None else f'={text}'}"
            yield Mention(name, word, where, any(map(self._is_recipe, open_files[-1:])))

    def _is_recipe(self, path: Path) -> bool:
        """A checkout's recipe counts too, when rltk is installed elsewhere."""
        shipped = self._recipes and self._recipes / path.name
        return bool(shipped and shipped.is_file() and filecmp.cmp(path, shipped))

    def _find(self, name: str, where: str, open_files: list[Path]) -> Path:
        folders = [path.parent for path in open_files[-1:]] + [Path()]
        paths = [folder / user_path(name) for folder in folders]
        if self._recipes:
            paths.append(self._recipes / name.removeprefix("experiments/flags/"))
        found = [path for path in paths if path.exists()]
        # A file may build on the shipped recipe whose name it shares.
        for path in found:
            if not any(path.samefile(other) for other in open_files):
                return path
        if found:
            raise UserError(f"{where}flagfile {name} includes itself")
        shipped = [path.name for path in self._recipes.glob("*.cfg")] if self._recipes else []
        close = difflib.get_close_matches(Path(name).name, sorted(shipped))
        hint = f"; shipped recipes include {', '.join(close)}" if close else ""
        raise UserError(f"{where}flagfile {name} not found{hint}")
