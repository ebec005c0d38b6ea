"""Command implementations. `app.cli.command_table` registers them and imports them on demand."""
