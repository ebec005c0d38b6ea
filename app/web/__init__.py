"""Rendering support for the web pages. Their routes are in `app.routes.web`."""
