"""Connections, transactions and column encodings."""
