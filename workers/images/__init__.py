"""The IIIF Image API client."""
