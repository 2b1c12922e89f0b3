"""Records that could not be read are read again once the source's format settings change."""

import zlib
from collections.abc import Mapping

from msgspec import Struct, msgpack

from monitor.formats.settings import FormatSettings

BOOKMARK_KEY, REWIND_KEY = "bookmark/", "rewind/"


class RewindPoint(Struct, frozen=True):
    """Where a stream stopped yielding events."""

    bookmark: bytes  # encoded
    position: int  # of the first record after the bookmark that has to be read again
    settings: int  # the checksum of those that failed

    def is_due(self, settings: FormatSettings) -> bool:
        """Whether these are other settings than the ones that failed."""
        return self.settings != settings_checksum(settings)


def settings_checksum(settings: FormatSettings) -> int:
    names = (name for name in FormatSettings.__struct_fields__ if not name.startswith("server"))
    return zlib.crc32(repr([getattr(settings, name) for name in names]).encode())


def saved_rewind_point(saved: Mapping[str, bytes], stream: str) -> RewindPoint | None:
    point = saved.get(REWIND_KEY + stream)
    return msgpack.decode(point, type=RewindPoint) if point else None


def due_rewind_point(
    saved: Mapping[str, bytes], stream: str, settings: FormatSettings
) -> RewindPoint | None:
    point = saved_rewind_point(saved, stream)
    return point if point and point.is_due(settings) else None


def saved_bookmark(saved: Mapping[str, bytes], stream: str, settings: FormatSettings) -> bytes:
    """From where to read a stream with these settings. Empty for a new stream."""
    point = due_rewind_point(saved, stream, settings)
    return point.bookmark if point else saved.get(BOOKMARK_KEY + stream, b"")
