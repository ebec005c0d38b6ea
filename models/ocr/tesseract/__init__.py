"""Tesseract, and the networks and dictionaries of its language packs."""
