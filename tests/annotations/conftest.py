import pytest

from tests.support.page_editor import PageEditorClient
from tests.support.volumes import build_page_content


@pytest.fixture
def editor(context, client, editor_headers):
    return PageEditorClient(context, client, editor_headers)


@pytest.fixture
def name_list(context, monkeypatch):
    """Replace the tagger with a lookup in the returned dict of names and their types."""
    names = {}
    monkeypatch.setattr(
        context.inference,
        "tag_passage",
        lambda passage, _: build_page_content(passage.plain_text, names).mentions,
    )
    return names
