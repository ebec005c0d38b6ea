"""Ingests, their task queue, and the storage of harvested volumes."""
