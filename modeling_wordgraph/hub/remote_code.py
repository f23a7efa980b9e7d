"""Saves the code that a model needs beside its weights, so that it loads without this package.

transformers loads such code only from a flat folder. So each module is saved under its dotted name, with `__` in
place of the dots, and its imports of this package are rewritten to match.
"""

import re
import sys
from pathlib import Path

PACKAGE = "modeling_wordgraph"
IMPORT = re.compile(rf"^(\s*from )({PACKAGE}[\w.]+)(?= import )", re.MULTILINE)


def is_code_file(name: str) -> bool:
    """Whether `save_code` can write a file of this name. No file of a user's is likely to have one."""
    return name.startswith(f"{PACKAGE}__") and name.endswith(".py")


def save_code(classes: dict[str, type], folder: str | Path) -> dict[str, str]:
    """Saves the modules of `classes`, and all that they import. Takes and returns the keys of an `auto_map`.

    A class that was itself loaded from a saved copy is left to transformers, which copies its flat files.
    """
    classes = {key: cls for key, cls in classes.items() if cls.__module__.startswith(f"{PACKAGE}.")}
    modules = list({cls.__module__ for cls in classes.values()})
    Path(folder).mkdir(parents=True, exist_ok=True)
    for module in modules:
        source = Path(str(sys.modules[module].__file__)).read_text(encoding="utf-8")
        modules += {imported for _, imported in IMPORT.findall(source)}.difference(modules)
        flat = IMPORT.sub(lambda match: f"{match[1]}.{_flat_name(match[2])}", source)
        Path(folder, f"{_flat_name(module)}.py").write_text(flat, encoding="utf-8", newline="\n")
    return {key: f"{_flat_name(cls.__module__)}.{cls.__name__}" for key, cls in classes.items()}


def _flat_name(module: str) -> str:
    return module.replace(".", "__")
