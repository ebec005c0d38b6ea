"""Fine-tuning from the Retrain screen. `test_training.py` covers the training itself."""

import asyncio
import shutil

import pytest

from models.htr.recognizer import recognize_handwriting
from models.page import PageContent
from store.corrections.operations import correct_line
from store.page_contents import save_machine_content
from store.pages import get_content, list_pages
from store.volumes import get_volume
from tests.support.latin import PSALM, render_latin_page
from tests.support.mock_iiif_server import MockIiifServer
from tests.support.served import add_served_volume
from workers.training import reader_fine_tuning


@pytest.mark.parametrize("database_url", [None])
def test_reader_is_tested_on_held_out_page_and_saved_only_if_better(context, monkeypatch):
    def copy_base_model(pages, base, model_directory, _):
        trained_page_counts.append(len(pages))
        shutil.copytree(base.directory, model_directory, dirs_exist_ok=True)

    async def fine_tune_three_times():
        arguments = context.database, context.model_registry, context.image_fetcher, volume
        async with context.http_client:
            too_few = await reader_fine_tuning.fine_tune_reader(*arguments)
            monkeypatch.setattr(reader_fine_tuning, "_MIN_TRAINING_LINES", 3)
            unchanged = await reader_fine_tuning.fine_tune_reader(*arguments)
            assert unchanged.reader not in context.model_registry.list_model_names("reader")
            accuracies = iter((0.5, 0.9))
            monkeypatch.setattr(reader_fine_tuning, "measure_accuracy", lambda *_: next(accuracies))
            return too_few, unchanged, await reader_fine_tuning.fine_tune_reader(*arguments)

    trained_page_counts, (image, _) = [], render_latin_page(PSALM)
    monkeypatch.setattr(reader_fine_tuning, "train_reader", copy_base_model)
    text = recognize_handwriting(image, context.model_registry.get_model("reader", "medieval"))
    with MockIiifServer() as library:
        volume_id = add_served_volume(context, library, [None, None], images=[image, image])
        with context.database.write() as connection:
            volume = get_volume(connection, volume_id, include_private=True)
            for page in list_pages(connection, volume_id):
                content = PageContent(text.map_to_canvas(page.size))
                save_machine_content(connection, page.id, content)
                lines = get_content(connection, page.id).text.lines
                for line, correct_text in zip(lines[:3], PSALM[:3], strict=True):
                    correct_line(
                        connection, page, line.id, correct_text, None, "editor", lambda _: ()
                    )
        too_few, unchanged, improved = asyncio.run(fine_tune_three_times())
    assert "There are 3 and 3" in too_few.message
    assert 0.8 < unchanged.before == unchanged.after
    assert [result.saved for result in (too_few, unchanged, improved)] == [False, False, True]
    assert improved.reader in context.model_registry.list_model_names("reader")
    assert trained_page_counts == [1, 1]
