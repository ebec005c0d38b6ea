from typer.testing import CliRunner

from app.cli.command_table import cli
from tests.support.books_of_hours import BOOK, build_labelled_lines

POEM = """Arma virumque cano, Troiae qui primus ab oris
Italiam fato profugus Laviniaque venit
litora, multum ille et terris iactatus et alto"""


def test_command_prints_a_row_for_each_line(tmp_path):
    lines = ["", "a\tb\fc", *(row[0] for row in build_labelled_lines(BOOK[5:6])), ""]
    (path := tmp_path / "book.txt").write_text("\r\n".join(lines) + "\r\n", encoding="utf-8-sig")
    rows = [
        row.split("\t")
        for row in CliRunner().invoke(cli, ["sections", str(path)]).stdout.splitlines()
    ]
    assert rows[0] == ["section", "hour", "psalm", "text"]
    assert len(rows) == len(lines) + 1
    assert rows[-3] == ["penitential-psalms", "", "50", "Psalm 50"]


def test_commands_add_list_use_and_remove_a_set(tmp_path):
    def run_command(*arguments):
        return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False).stdout

    (directory := tmp_path / "texts").mkdir()
    (directory / "Aeneid.txt").write_text(POEM, encoding="utf-8-sig")
    (directory / ".DS_Store").write_bytes(b"\0\1")
    (book := tmp_path / "book.txt").write_text("\n".join(POEM.splitlines()))
    run_command("references", "add", "epic", directory)
    assert "epic" in run_command("references", "list")
    assert run_command("sections", book, "--references", "epic").splitlines()[2] == "\t\t\tAeneid"
    run_command("references", "remove", "epic")
    assert "epic" not in run_command("references", "list")
