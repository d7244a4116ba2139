import subprocess
import sys
from pathlib import Path

import pytest

from mvlib.commands import COMMANDS
from tests import settings_reference

ROOT = Path(__file__).parent.parent
MATHS = ["text", "mpca", "kcca", "clustering", "tags", "taxonomy"]


def modules_loaded_by(*names):
    program = f"import sys, {', '.join(names)}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


def test_the_maths_needs_neither_spark_nor_storage_nor_scikit_learn():
    files = [file for package in MATHS for file in (ROOT / "mvlib" / package).glob("[!_]*.py")]
    loaded = modules_loaded_by(*(f"mvlib.{file.parent.name}.{file.stem}" for file in files))
    assert not loaded & {"pyspark", "sklearn", "mvlib.storage", "mvlib.stages", "mvlib.cli"}


def test_the_command_line_starts_without_the_heavy_libraries():
    assert not modules_loaded_by("mvlib.cli") & {"numpy", "pyarrow", "pyspark"}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_a_script_for_spark_submit(command):
    usage = subprocess.check_output([sys.executable, ROOT / "jobs" / f"{command}.py", "--help"])
    assert usage.startswith(f"usage: mvlib {command}".encode())


def test_the_settings_reference_is_current():
    assert settings_reference.PAGE.read_text() == settings_reference.render()
