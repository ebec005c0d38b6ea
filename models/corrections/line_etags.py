"""ETags of single lines, so that edits of different lines never conflict."""

import hashlib
from collections import defaultdict

from models.page import Line, PageContent


def compute_line_etag(line: Line) -> str:
    """Return an ETag that changes with the line's text."""
    return _format_etag("text", line, line.text)


def compute_names_etags(content: PageContent) -> dict[int, str]:
    """Return, by line id, an ETag that changes with the line's text and with its mentions."""
    lines = content.text.lines
    positions = [(line.id, index) for line in lines for index in range(len(line.words))]
    marked_words = defaultdict(list)
    for mention in content.mentions:
        state = mention.type, mention.text, mention.creator is None
        for line_id, word_index in positions[mention.start : mention.end]:
            marked_words[line_id].append((word_index, state))
    return {
        line.id: _format_etag("names", line, repr((line.text, marked_words[line.id])))
        for line in lines
    }


def _format_etag(prefix: str, line: Line, state: str) -> str:
    digest = hashlib.blake2b(state.encode(errors="replace"), digest_size=6).hexdigest()
    return f'"{prefix}-{line.id}-{digest}"'
