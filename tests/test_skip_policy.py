import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import pytest

@pytest.mark.skipif(True, reason="needs the data")
def test_marker(): ...

def test_call(): pytest.skip("needs the font")

@pytest.mark.may_skip_in_ci
def test_exempt(): pytest.skip("needs root")

@pytest.mark.xfail
def test_expected_failure(): assert False
"""
SKIPPED_MODULE = "import pytest\npytest.importorskip('absent_package')"


@pytest.mark.parametrize(
    ("ci", "exit_code", "summary"),
    [("", 0, "4 skipped, 1 xfailed in"), ("true", 1, "1 failed, 1 skipped, 1 xfailed, 2 errors")],
)
def test_skips_fail_only_in_ci(tmp_path, ci, exit_code, summary):
    (tmp_path / "test_skips.py").write_text(TESTS)
    (tmp_path / "test_skipped_module.py").write_text(SKIPPED_MODULE)
    options = "-q -p tests.support.skip_policy --continue-on-collection-errors"
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "--disable-plugin-autoload", *options.split()],
        cwd=tmp_path,
        env={"CI": ci, "PYTHONPATH": str(Path(__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert summary in result.stdout
    assert result.returncode == exit_code
