import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

from mvlib.commands import COMMANDS
from tests import settings_reference

ROOT = Path(__file__).parent.parent
MATHS = ["text", "mpca", "kcca", "clustering", "taxonomy", "features", "tags"]
PACKAGE = ROOT / "mvlib"


def layers():
    """The rows of the architecture page's table, from the top: each has one or more names."""
    table = (ROOT / "docs/architecture.md").read_text().split("## Packages")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    return [re.findall(r"`(\w+)(?:\.py|/)`", cell) for cell in cells]


def imports_of(file):
    """The names at the top of the package that a file imports, inside functions too."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom | ast.Import):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            paths = [f"{prefix}{alias.name}".split(".") for alias in node.names]
            yield from (path[1] for path in paths if path[0] == "mvlib" and path[1:])


def test_the_architecture_page_lists_everything_at_the_top_of_the_package():
    packages = {file.parent.name for file in PACKAGE.glob("*/*.py")}
    found = packages | {file.stem for file in PACKAGE.glob("[!_]*.py")}
    assert sorted(name for layer in layers() for name in layer) == sorted(found)


@pytest.mark.parametrize("depth", range(len(layers())), ids=map("+".join, layers()))
def test_imports_only_run_down_the_architecture_pages_table(depth):
    below = {name for layer in layers()[depth + 1 :] for name in layer}
    for name in layers()[depth]:
        files = [*PACKAGE.glob(f"{name}.py"), *PACKAGE.glob(f"{name}/**/*.py")]
        assert files
        for file in files:
            assert set(imports_of(file)) <= below | {name}, file


def modules_loaded_by(*names):
    program = f"import sys, {', '.join(names)}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


def test_the_maths_needs_neither_spark_nor_storage_nor_scikit_learn():
    files = [file for package in MATHS for file in (ROOT / "mvlib" / package).glob("[!_]*.py")]
    loaded = modules_loaded_by(*(f"mvlib.{file.parent.name}.{file.stem}" for file in files))
    assert not loaded & {"pyspark", "sklearn", "mvlib.storage", "mvlib.commands", "mvlib.cli"}


def test_the_command_line_starts_without_the_heavy_libraries():
    assert not modules_loaded_by("mvlib.cli") & {"numpy", "pyarrow", "pyspark"}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_a_script_for_spark_submit(command):
    usage = subprocess.check_output([sys.executable, ROOT / "jobs" / f"{command}.py", "--help"])
    assert usage.startswith(f"usage: mvlib {command}".encode())


def test_the_settings_reference_is_current():
    assert settings_reference.PAGE.read_text() == settings_reference.render()
