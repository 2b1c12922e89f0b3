"""The one error that is shown to people as a message instead of a traceback."""


class TxmonError(Exception):
    """Something the user can fix. The message names the cause and the remedy."""


class StoreError(TxmonError):
    """The state directory cannot be used."""


class NotFoundError(TxmonError):
    """An id or a name fits nothing, or more than one thing."""
