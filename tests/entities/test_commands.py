"""The entity commands, including tagger training."""

import json
import random

import pytest
from typer.testing import CliRunner

from app.cli.command_table import cli
from models.errors import BadInputError
from store.corrections.operations import set_mention
from store.pages import list_pages
from tests.support.volumes import add_volume


def run_command(*arguments):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_entities_command_prints_json(tmp_path):
    (file := tmp_path / "a.txt").write_text("\ufeffHe left Lon-\r\ndon that day.", encoding="utf-8")
    name = json.loads(run_command("entities", file, "--lang", "eng"))
    assert (name["text"], name["type"]) == ("London", "LOC")
    with pytest.raises(BadInputError, match="not lat"):
        run_command("entities", file, "--lang", "lat")


def test_new_tagger_generalizes_from_word_vectors(tmp_path):
    """PER and LOC entities have identical contexts, so only their vectors distinguish them."""
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghilmnopqrstu", k=6)) for _ in range(300)]
    entity_types = {word: rng.choice(["PER", "LOC"]) for word in words}
    vectors = [
        f"{word} {1 if entity_types[word] == 'PER' else -1} {rng.random()}" for word in words
    ]
    (tmp_path / "vectors.txt").write_text("\n".join([*vectors, "vidit 0 -1"]))
    for split, names in (("train", words[:250] * 12), ("test", words[250:])):
        rows = (f"vidit V O\n{word.title()} N I-{entity_types[word]}\n. P O\n" for word in names)
        (tmp_path / split).write_text("\n".join(rows))

    options = [
        "--vectors",
        tmp_path / "vectors.txt",
        "--width",
        24,
        "--epochs",
        25,
        "--lang",
        "lat",
    ]
    run_command(
        "train",
        "tagger",
        tmp_path / "train",
        "--dev",
        tmp_path / "train",
        "--name",
        "own",
        *options,
    )
    label, count, _, _, strict_f1, *_ = (
        run_command("evaluate", "tagger", "own", tmp_path / "test").splitlines()[-1].split()
    )
    assert (label, count) == ("all", "50")
    assert float(strict_f1) > 0.9
    tagged = run_command("entities", tmp_path / "test", "--lang", "lat", "--conll").splitlines()
    assert tagged[:4] == [
        "vidit\tO",
        f"{words[250].title()}\tB-{entity_types[words[250]]}",
        ".\tO",
        "",
    ]


@pytest.mark.parametrize("database_url", [None])
def test_fine_tuning_learns_correction_and_retains_other_entities(context, tmp_path):
    text = "The news came from Dolphin that evening, and we were glad of it."
    with pytest.raises(BadInputError, match="No name has been"):
        run_command("train", "tagger", "--corrections", "--name", "ours")
    volume = add_volume(context, [text])
    with context.database.write() as connection:
        (page,) = list_pages(connection, volume)
        set_mention(connection, page, None, "ORG", range(4, 5), None, "editor")
    (file := tmp_path / "a.txt").write_text(f"{text}\n\nThen James Cook sailed from Plymouth.")

    def get_entity_types(tagger):
        lines = run_command("entities", file, "--tagger", tagger).splitlines()
        return {name["text"]: name["type"] for name in map(json.loads, lines)}

    assert get_entity_types("historical").get("Dolphin") != "ORG"
    run_command("train", "tagger", "--corrections", "--name", "ours")
    assert get_entity_types("ours") == {"Dolphin": "ORG", "James Cook": "PER", "Plymouth": "LOC"}
    with pytest.raises(BadInputError, match="not lat"):
        run_command("entities", file, "--tagger", "ours", "--lang", "lat")
