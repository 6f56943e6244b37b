"""The one exception that regot raises on purpose."""


class RegotError(Exception):
    """Bad input. The message is one line: the file or argument, the cause and the remedy."""
