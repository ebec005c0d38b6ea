"""Text normalization and language data."""
