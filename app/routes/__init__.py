"""HTTP routes: the JSON API, the IIIF services and the web pages."""
