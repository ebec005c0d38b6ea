"""Queries for the review and quality screens."""
