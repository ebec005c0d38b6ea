"""Table definitions. Only `store` and `migrations` import them."""
