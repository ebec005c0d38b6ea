import subprocess
import sys

HEAVY_LIBRARIES = {
    *("ai_edge_litert", "cv2", "dask", "fontTools", "httpx", "iiif_prezi3", "keras", "numpy"),
    *("openpyxl", "pypdfium2", "scipy", "sklearn", "tensorflow"),
}


def test_server_starts_without_importing_heavy_libraries():
    script = "import sys, app.cli.commands.serve; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "app.routes.api.ocr" in modules
    assert modules & HEAVY_LIBRARIES == set()
