"""Full-text search over a Tantivy index."""
