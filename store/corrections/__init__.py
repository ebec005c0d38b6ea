"""Corrections, user annotations and their history."""
