"""The HTTP server: application factory, startup, authentication, middleware and responses."""
