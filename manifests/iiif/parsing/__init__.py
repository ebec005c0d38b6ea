"""Lenient parsers for Presentation 1, 2 and 3."""
