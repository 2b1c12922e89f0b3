"""Joins the stages, for `scan` and `run` alike: readers, one merge, and a detector a server."""

from monitor.pipeline.pipeline import STREAM_KEY, Pipeline, SavedStream, servers_in
from monitor.pipeline.servers import MAX_SERVERS, SERVER_KEY, Server

__all__ = [
    "MAX_SERVERS",
    "SERVER_KEY",
    "STREAM_KEY",
    "Pipeline",
    "SavedStream",
    "Server",
    "servers_in",
]
