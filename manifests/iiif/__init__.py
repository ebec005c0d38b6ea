"""IIIF documents, in and out."""
