"""Load manually reviewed sentences as training data."""

from models.entities.spans import EntitySpan, Sentence
from models.entities.tokenizer import tokenize_text
from models.errors import BadInputError
from models.page import PageContent
from store.db.database import Database
from store.entities.mention_contexts import iter_reviewed_passages


def load_reviewed_sentences(database: Database) -> list[Sentence]:
    with database.read() as connection:
        sentences = [
            _convert_to_sentence(passage) for passage in iter_reviewed_passages(connection)
        ]
    if not sentences:
        raise BadInputError("No name has been confirmed or corrected yet.")
    return sentences


def _convert_to_sentence(passage: PageContent) -> Sentence:
    tokens: list[str] = []
    starts, ends = dict[int, int](), dict[int, int]()
    for word in passage.text.get_running_words():
        first = len(tokens)
        tokens += tokenize_text(word.text)
        starts |= dict.fromkeys(range(word.start, word.end), first)
        ends |= dict.fromkeys(range(word.start, word.end), len(tokens))
    spans = []
    for mention in passage.mentions:
        start, end = starts[mention.start], ends[mention.end - 1]
        # A mention may cover only part of a word, as in "l'Europe".
        mention_tokens = tokenize_text(mention.text)
        index = next(
            (
                index
                for index in range(start, end)
                if tokens[index:end][: len(mention_tokens)] == mention_tokens
            ),
            None,
        )
        spans.append(
            EntitySpan(
                mention.type,
                *((start, end) if index is None else (index, index + len(mention_tokens))),
            )
        )
    return Sentence(tokens, spans)
