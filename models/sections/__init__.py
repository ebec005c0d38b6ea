"""Identify known texts in a volume's lines, and derive its table of contents."""
