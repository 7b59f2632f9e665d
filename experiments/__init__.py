"""One module per command. Run them as `python -m experiments.<name>` or `rltk <name>`.

Imports inside this package are relative: the `rltk` script loads it under another name, so that
a user's own `experiments` package stays importable.
"""

from pathlib import Path

RECIPES = Path(__file__).parent / "flags"
