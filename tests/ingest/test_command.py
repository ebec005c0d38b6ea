import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from PIL import Image

from app.cli.main import main
from app.context import AppContext
from app.settings import Settings
from tests.support.pages import render_word_page, render_word_pages
from tests.support.ports import find_free_port
from tests.support.server import (
    PROGRAM,
    ServerProcess,
    build_environment,
    run_rubricator,
    wait_until,
)

SKIP_DETECTION_OPTIONS = ("--material", "print", "--lang", "eng")


def test_ingest_works_with_and_without_server(library, tmp_path):
    (scans := tmp_path / "Scans").mkdir()
    render_word_page("forest").save(scans / "1.png")
    without_server = run_rubricator(
        "ingest",
        library.add_volume("v", render_word_pages(1)),
        scans,
        *SKIP_DETECTION_OPTIONS,
        "--collection",
        "Ours",
    )
    assert without_server.returncode == 0, without_server.stderr
    assert "2 of 2 pages done" in without_server.stderr
    assert "v (private)" in without_server.stderr
    assert "The collection Ours: http" in without_server.stderr

    with ServerProcess(allow_hosts=None) as server:
        paths = [httpx.URL(url).path for url in without_server.stdout.split()]
        assert [server.get_page_texts(path)[0][-1].split()[0] for path in paths] == [
            "apple",
            "forest",
        ]
        assert str(tmp_path) not in server.client.get(paths[1]).text

        (list_file := tmp_path / "list.txt").write_text(
            library.add_volume("w", render_word_pages(2))
        )
        library.inject_fault("/images/w/1/", 404, times=None)
        with_server = run_rubricator(
            "ingest", "--list", list_file, "--public", *SKIP_DETECTION_OPTIONS
        )
        assert with_server.returncode == 1
        assert "Error: w, page 2:" in with_server.stderr
        assert httpx.get(with_server.stdout.strip()).status_code == 200

        # A host passed on the command line is allowed for that ingest only.
        request_count = len(library.requests)
        blocked_ingest = server.run_ingest(library.add_volume("x", render_word_pages(1)))
        assert "RUBRICATOR_ALLOW_HOSTS" in blocked_ingest["errors"][0]
        assert len(library.requests) == request_count
    assert "Scans" in run_rubricator("status").stdout


def get_error_message(monkeypatch, *arguments):
    """Run the CLI in this process, and return its one-line error message."""
    monkeypatch.setattr(sys, "argv", ["rubricator", *map(str, arguments)])
    with pytest.raises(SystemExit) as exit_info:
        main()
    (line,) = exit_info.value.code.splitlines()
    return line


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["no-such-directory"], "neither a file"),
        (["~nobody-at-all.pdf"], "neither a file"),
        (["ftp://127.0.0.1/manifest"], "not an http"),
        ([], "at least one source"),
        (["--list", "no-such-list.txt"], "no-such-list.txt: No such file"),
        (["list.csv"], "pass it with --list"),
        (["Scans"], "Nothing in"),
        (["--steps", "paint"], "Unknown step 'paint'"),
        (["--lang", "xyz"], "tesseract-ocr-xyz"),
        (["--classifier", "nothing"], "no classifier named"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_input_prints_one_line_error(monkeypatch, tmp_path, arguments, cause):
    monkeypatch.chdir(tmp_path)
    Path("list.csv").write_text("http://127.0.0.1/manifest")
    Path("Scans").mkdir()
    Path("Scans/cut.pdf").write_bytes(b"%PDF-1.4")
    assert cause in get_error_message(monkeypatch, "ingest", *arguments)


@pytest.mark.parametrize(
    "setting",
    [
        "PROXY=proxy.example.org:3128",
        "PROXY=http://name:secret@proxy.example.org:port",
        "BASE_URL=library.example",
        "ALLOW_HOSTS=http://127.0.0.1/",
        "HOST_LIMITS=https://example.org=60",
        "HOST_LIMITS=example.org=-1",
        "HOST_LIMITS=example.org",
        "DATABASE_URL=sqlite://",
        "PAGE_SECONDS=inf",
    ],
)
def test_invalid_setting_error_names_the_variable(monkeypatch, setting):
    name, _, value = f"RUBRICATOR_{setting}".partition("=")
    monkeypatch.setenv(name, value)
    line = get_error_message(monkeypatch, "status")
    assert name in line
    assert "secret" not in line


def test_data_directory_expands_tilde(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert Settings(data_dir="~/scans").data_dir == tmp_path / "scans"


def test_database_error_prints_one_line(monkeypatch):
    with AppContext().database.write() as connection:
        connection.exec_driver_sql("DROP TABLE tokens")
    assert "The database failed" in get_error_message(monkeypatch, "token", "list")


def test_unreachable_source_prints_one_line():
    result = run_rubricator("ingest", f"http://127.0.0.1:{find_free_port()}/manifest")
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    assert "connect" in line


def test_server_exits_if_runner_cannot_start():
    script = (
        "import sys; sys.modules['workers.ingest.runner'] = None; "
        "from app.cli.main import main; main()"
    )
    command = [sys.executable, "-c", script, "serve", "--port", "0"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert result.returncode
    assert "Stopping" in result.stderr


def test_repeating_interrupted_ingest_resumes_it(library):
    library.latency = 0.2
    source = library.add_volume("v", [Image.new("L", (300, 400), 200)] * 40)
    arguments = ["ingest", source, "--steps", "classify", "--material", "print"]
    with subprocess.Popen(
        [*PROGRAM, *arguments],
        env=build_environment(),
        stderr=subprocess.PIPE,
        # A test run started in the background ignores SIGINT, and the child would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: len(library.image_requests) > 15)
        process.send_signal(signal.SIGINT)
        message = process.communicate()[1].decode()
    assert "Stopped" in message
    assert "Traceback" not in message
    library.latency = 0
    assert "40 of 40 pages done" in run_rubricator(*arguments).stderr
    assert run_rubricator("status").stdout.count("40/40") == 1


def test_demo_publishes_searchable_volume():
    command = [*PROGRAM, "demo", "--port", "0"]
    with subprocess.Popen(
        command, env=build_environment(), stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            lines = [demo.stdout.readline() for _ in range(4)]
            manifest = httpx.get(lines[2].strip()).json()
            response = httpx.get(manifest["service"][0]["@id"], params={"q": "Gutenberg"})
            hits = response.json()["hits"]
            assert len(hits) == 3
            assert httpx.get(manifest["items"][0]["items"][0]["items"][0]["body"]["id"]).is_success
            assert httpx.get(lines[3].removeprefix("Open ").strip()).is_success
            assert "/sign-in?token=" in lines[1]
        finally:
            demo.terminate()


def test_ingest_accepts_registered_document_types_name(library, tmp_path):
    (file := tmp_path / "forms.toml").write_text(
        '[types]\ninvoice = ["total"]\n[characteristics]\n'
        'total = { kind = "keyword", words = ["total"] }\n'
    )
    source = library.add_volume("v", [Image.new("L", (300, 400), 200)])
    for classifier in (file, file.name):
        result = run_rubricator("ingest", source, "--steps", "classify", "--classifier", classifier)
        assert result.returncode == 0, result.stderr
        file.unlink(missing_ok=True)
