"""Remove the shell command, which is of use only to an operator, from a public message."""

_COMMAND_PREFIX = " Run: "


def strip_shell_command(message: str) -> str:
    return message.partition(_COMMAND_PREFIX)[0]
