"""Exports of a volume's stored text, as the routes and the `export` command share them."""
