"""The lazy command table: every entry loads, and a command imports only what it needs."""

import pkgutil
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from app.cli import commands
from app.cli.command_table import COMMANDS, cli

SLOW_PACKAGES = {"cv2", "scipy", "fastapi", "sklearn", "tensorflow"}
LIST_MODULES_SCRIPT = """
import atexit, sys
atexit.register(lambda: print("\\nmodules:", *sys.modules))
from app.cli.main import main
main()
"""


def list_imported_modules(*arguments):
    command = [sys.executable, "-c", LIST_MODULES_SCRIPT, *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return set(result.stdout.rpartition("modules:")[2].split())


def select_command_modules(modules):
    return {name for name in modules if name.startswith("app.cli.commands.")}


@pytest.mark.parametrize("spec", COMMANDS, ids=lambda spec: spec.name)
def test_command_loads_and_prints_help(spec):
    result = CliRunner().invoke(cli, [*spec.name.split(), "--help"], catch_exceptions=False)
    assert result.exit_code == 0
    assert spec.help in " ".join(result.output.split())


def test_table_covers_every_command_module():
    registered = {spec.target.partition(":")[0] for spec in COMMANDS}
    assert registered == {module.name for module in pkgutil.iter_modules(commands.__path__)}


@pytest.mark.parametrize("group", [(), ("train",)], ids=["root", "train"])
def test_help_imports_no_command_module(group):
    modules = list_imported_modules(*group, "--help")
    assert "app.cli.command_table" in modules
    assert select_command_modules(modules) == set()
    assert modules & (SLOW_PACKAGES | {"numpy", "rich", "sqlalchemy"}) == set()


@pytest.mark.parametrize("arguments", [("search", "word"), ("status",), ("token", "list")], ids=str)
def test_light_command_imports_only_its_module_and_no_slow_package(arguments):
    modules = list_imported_modules(*arguments)
    assert select_command_modules(modules) == {f"app.cli.commands.{arguments[0]}"}
    assert modules & SLOW_PACKAGES == set()
