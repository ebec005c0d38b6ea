"""`metadata` with every table registered, for migrations and database copies."""

from store.schema import annotation_tables, entity_tables, section_tables, source_tables
from store.schema.core_tables import metadata

__all__ = ["annotation_tables", "entity_tables", "metadata", "section_tables", "source_tables"]
