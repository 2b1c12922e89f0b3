"""Fetches schemas from a registry that speaks Confluent's API, or Apicurio's."""

import re
import ssl
import time

import httpx
import msgspec
from msgspec import Struct, field

from monitor.formats.cdc.schema_id import SchemaId
from monitor.formats.cdc.settings import SchemaRegistry
from monitor.records.errors import TxmonError

TIMEOUT_SECONDS = 5.0
RETRY_AFTER_SECONDS = (0.2, 1.0, 3.0)

_APICURIO_URL = re.compile(r"(.*)/apis/(?:registry/(v\d++)|ccompat/\w++)/?")
_NO_SUCH_SCHEMA = re.compile(rb"40403|(?:Artifact|Content|Version)NotFound")


class Schema(Struct):
    text: str = field(name="schema")
    language: str = field(default="AVRO", name="schemaType")


def schema_url(registry: SchemaRegistry, schema_id: SchemaId) -> str | None:
    """None if the id is one of Apicurio's, and the registry's url is not."""
    (kind, value), apicurio = schema_id, _APICURIO_URL.fullmatch(registry.url)
    if kind in ("ids", "guids") and not (apicurio and apicurio[2]):
        return f"{registry.url.rstrip('/')}/schemas/{kind}/{value}"
    if not apicurio:
        return None
    version = apicurio[2] or "v2"
    base = f"{apicurio[1]}/apis/registry/{version}/ids"
    if kind != "globalIds":
        return f"{base}/contentIds/{value}"
    inline = "dereference=true" if version == "v2" else "references=DEREFERENCE"
    return f"{base}/globalIds/{value}?{inline}"


def fetch_schema(registry: SchemaRegistry, url: str) -> Schema | None:
    """None if there is no such schema. Any other failure raises: the record is not at fault."""
    for pause in (0, *RETRY_AFTER_SECONDS):
        time.sleep(pause)
        try:
            answer = _get(registry, url)
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            problem = f"cannot be reached ({type(error).__name__})"
            continue
        if answer.status_code == 404 and _NO_SUCH_SCHEMA.search(answer.content):
            return None
        problem = f"answered {answer.status_code}"
        if answer.is_success and "/apis/registry/" in url:  # which sends the bare schema
            return Schema(answer.text, "JSON" if '"$schema"' in answer.text else "AVRO")
        if answer.is_success:
            try:
                return msgspec.json.decode(answer.content, type=Schema)
            except msgspec.DecodeError:
                problem = "answered with something other than a schema"
        if answer.status_code < 500 and answer.status_code != 429:
            break
    raise TxmonError(
        f"The schema registry {problem}. Check the url, user, password and ca_file under "
        "`schema_registry:`. The records that need it stay unread until then."
    )


def _get(registry: SchemaRegistry, url: str) -> httpx.Response:
    return httpx.get(
        url,
        auth=(registry.user, registry.password or "") if registry.user else None,
        verify=ssl.create_default_context(cafile=registry.ca_file) if registry.ca_file else True,
        timeout=TIMEOUT_SECONDS,
    )
