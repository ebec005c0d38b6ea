"""English pluralization for messages and web pages."""


def format_count(count: int, noun: str) -> str:
    """Return "1 page" or "1,200 pages". `noun` must have a regular plural."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
