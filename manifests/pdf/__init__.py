"""Searchable PDF: page images with invisible text."""
