"""Fetches schemas from a registry that speaks Confluent's API."""

import ssl
import time

import httpx
import msgspec
from msgspec import Struct

from monitor.formats.cdc.settings import SchemaRegistry
from monitor.records.errors import TxmonError

TIMEOUT_SECONDS = 5.0
RETRY_AFTER_SECONDS = (0.2, 1.0, 3.0)


class Registered(Struct):
    schema: str
    schemaType: str = "AVRO"


def fetch_schema(registry: SchemaRegistry, path: str) -> Registered | None:
    """None if there is no such schema. Any other failure raises: the record is not at fault."""
    for pause in (0, *RETRY_AFTER_SECONDS):
        time.sleep(pause)
        try:
            answer = _get(registry, path)
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            trouble = f"cannot be reached ({type(error).__name__})"
            continue
        if answer.status_code == 404 and b"40403" in answer.content:  # "schema not found"
            return None
        trouble = f"answered {answer.status_code}"
        if answer.is_success:
            try:
                return msgspec.json.decode(answer.content, type=Registered)
            except msgspec.DecodeError:
                trouble = "answered with something other than a schema"
        if answer.status_code < 500 and answer.status_code != 429:
            break
    raise TxmonError(
        f"The schema registry {trouble}. Check the url, user, password and ca_file under "
        "`schema_registry:`. The records that need it stay unread until then."
    )


def _get(registry: SchemaRegistry, path: str) -> httpx.Response:
    return httpx.get(
        f"{registry.url.rstrip('/')}/schemas/{path}",
        auth=(registry.user, registry.password or "") if registry.user else None,
        verify=ssl.create_default_context(cafile=registry.ca_file) if registry.ca_file else True,
        timeout=TIMEOUT_SECONDS,
    )
