"""Page corrections, shared by the Web Annotation Protocol and the page editor's API."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import Connection

from app.context import AppContext
from app.services.health import wait_for_index
from models.corrections.mention_ids import get_mentions_by_id
from models.errors import NotFoundError
from models.page import Mention, PageContent, PageText
from store.corrections.operations import MentionTagger, get_content_or_blank
from store.pages import Page, get_page
from store.volumes import get_volume


class _UntaggedPassageError(Exception):
    """Rolls back a transaction that needs the mentions of `passage`."""

    def __init__(self, passage: PageText) -> None:
        self.passage = passage


def get_visible_page(
    connection: Connection, volume_id: str, page_number: int, include_private: bool
) -> Page:
    get_volume(connection, volume_id, include_private)
    return get_page(connection, volume_id, page_number)


@contextmanager
def begin_indexed_write(context: AppContext) -> Iterator[Connection]:
    """Open a write transaction. After the commit, wait until the search index includes it."""
    with context.database.write() as connection:
        yield connection
    wait_for_index(context)


def write_with_tagger[T](
    context: AppContext,
    volume_id: str,
    page_number: int,
    write: Callable[[Connection, MentionTagger], T],
) -> T:
    """Call `write(connection, tag_mentions)` in an indexed write, with the page's own tagger.

    No model may run while the write lock is held, so `tag_mentions` only looks up results. On a
    miss the transaction is rolled back, a worker process tags the passage, and `write` is called
    again. If a concurrent edit changed the passage meanwhile, that is another miss.
    """
    results: list[tuple[PageText, Sequence[Mention]]] = []

    def look_up_mentions(passage: PageText) -> Sequence[Mention]:
        for tagged_passage, mentions in results:
            if tagged_passage == passage:
                return mentions
        raise _UntaggedPassageError(passage)

    while True:
        try:
            with begin_indexed_write(context) as connection:
                return write(connection, look_up_mentions)
        except _UntaggedPassageError as error:
            passage = error.passage
        with context.database.read() as connection:
            content = get_content_or_blank(connection, get_page(connection, volume_id, page_number))
        results.append((passage, context.inference.tag_passage(passage, content.tagger)))


def get_mention(content: PageContent, key: str) -> Mention:
    if (mention := get_mentions_by_id(content).get(key)) is None:
        raise NotFoundError(f"Name {key[:80]!r} was not found on this page.")
    return mention
