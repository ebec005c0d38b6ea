"""Tables of contents, their corrections, and reference texts."""
