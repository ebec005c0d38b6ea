"""The HTTP client, with its SSRF guard and rate limiter."""
