"""Import rules that the import-linter contracts in pyproject.toml cannot express."""

import re
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

ROOT = Path(__file__).parents[1]


def test_modules_have_no_import_cycles():
    configuration = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    packages = configuration["tool"]["importlinter"]["root_packages"]
    graph = grimp.build_graph(*packages, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    # `static_order` raises CycleError, which lists the cycle.
    assert "app.context" in list(TopologicalSorter(imports).static_order())


@pytest.mark.parametrize(
    ("directory", "forbidden"),
    [("tests", r"benchmarks|tests\.(?!support\b)"), ("benchmarks", r"tests\.(?!support\b)")],
)
def test_tests_and_benchmarks_share_only_the_support_package(directory, forbidden):
    sources = {path: path.read_text(encoding="utf-8") for path in (ROOT / directory).rglob("*.py")}
    pattern = re.compile(rf"^\s*(?:from|import) (?:{forbidden})", re.MULTILINE)
    assert sources
    assert [path for path, source in sources.items() if pattern.search(source)] == []
