"""Use cases that routes and commands share. Nothing here imports FastAPI or Typer."""
