"""The entry point of the `rubricator` program."""

import sys

from app.cli.command_table import cli


def main() -> None:
    try:
        cli(prog_name="rubricator")
    except Exception as error:
        from app.cli.errors import format_error_line  # Imports SQLAlchemy: too slow for `--help`.

        if (line := format_error_line(error)) is None:
            raise
        sys.exit(line)
