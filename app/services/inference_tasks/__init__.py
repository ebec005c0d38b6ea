"""The tasks of `InferenceService`: one module per pool, imported only by its workers."""
