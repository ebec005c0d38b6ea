"""Builders of the IIIF documents that Rubricator publishes."""
