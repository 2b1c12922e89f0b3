"""Just enough of PostgreSQL's wire protocol to send what drivers send and psql cannot."""

import socket
import struct


def _text(*words):
    return b"".join(word.encode() + b"\0" for word in words)


class Client:
    """Connects without a password. Failures are left for the server's log to report."""

    def __init__(self, port, settings=(), user="postgres", application="shop app"):
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._replies = self._socket.makefile("rb")
        options = " ".join(f"-c {key}={value}" for key, value in dict(settings).items())
        hello = struct.pack("!hh", 3, 0) + _text(
            *("user", user, "database", "postgres"),
            *("application_name", application, "options", options, ""),
        )
        self._exchange((b"", hello))

    def simple(self, sql):
        self._exchange((b"Q", _text(sql)))

    def prepared(self, sql, *values, fetches=(0,)):
        """Parse, bind and execute. Each of `fetches` asks for so many rows, or with 0 for all."""
        bound = b"".join(struct.pack("!i", len(value)) + value.encode() for value in values)
        self._exchange(
            (b"P", _text("", sql) + b"\0\0"),
            (b"B", _text("", "") + struct.pack("!hh", 0, len(values)) + bound + b"\0\0"),
            *((b"E", _text("") + struct.pack("!i", rows)) for rows in fetches),
            (b"S", b""),
        )

    def close(self):
        self._socket.sendall(b"X\0\0\0\4")
        self._replies.read()
        self.abandon()

    def abandon(self):
        self._replies.close()
        self._socket.close()

    def _exchange(self, *messages):
        self._socket.sendall(
            b"".join(kind + struct.pack("!i", len(body) + 4) + body for kind, body in messages)
        )
        kind = None
        while kind != b"Z":
            kind, length = struct.unpack("!ci", self._replies.read(5))
            body = self._replies.read(length - 4)
            if kind == b"K":
                self.pid = int.from_bytes(body[:4])
