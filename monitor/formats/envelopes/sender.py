"""Where an envelope says that its line came from."""

from typing import NamedTuple


class Sender(NamedTuple):
    server: str = ""  # named on purpose, so it outranks what the line itself says
    host: str = ""
    file: str = ""
