"""Query strings and forms as the API's records."""

from functools import cache
from http import HTTPStatus

import msgspec
from flask import abort
from msgspec import inspect
from werkzeug.datastructures import MultiDict

from monitor.web.api.endpoint import In


def convert_parameters(given: "MultiDict[str, str]", record: type[In], **fixed: object) -> In:
    """Answers 400 if they do not fit. `fixed` comes from the path, or from the view itself."""
    values = {
        name: texts if name in _repeatable(record) or len(texts) > 1 else texts[0]
        for name, texts in given.lists()
    }
    try:
        return msgspec.convert(values | fixed, record, strict=False)
    except msgspec.ValidationError as error:
        abort(HTTPStatus.BAD_REQUEST, f"{error}.")


def filled_in(given: "MultiDict[str, str]", record: type) -> "MultiDict[str, str]":
    """Those of the record's fields that are not empty. A browser sends every field of a form."""
    names = {field.encode_name for field in msgspec.structs.fields(record)}
    return MultiDict(it for it in given.items(multi=True) if it[0] in names and it[1].strip())


@cache
def _repeatable(record: type) -> set[str]:
    def is_sequence(kind: inspect.Type) -> bool:
        inner = kind.type if isinstance(kind, inspect.Metadata) else kind
        return isinstance(inner, inspect.VarTupleType)

    fields = msgspec.structs.fields(record)
    return {it.encode_name for it in fields if is_sequence(inspect.type_info(it.type))}
