"""The one error that is shown to people as a message instead of a traceback."""


class TxmonError(Exception):
    """Something the user can fix. The message names the cause and the remedy."""
