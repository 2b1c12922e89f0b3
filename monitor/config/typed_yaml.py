"""Reads a YAML file into msgspec Structs, with errors that name the line and the remedy.

The declared type decides what a value means, so `user: no` and `password: 0123` stay text. Any
value may be a secret, so no message quotes one.
"""

import difflib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from monitor.records.errors import TxmonError

MAX_BYTES = 1024 * 1024
MAX_VALUES = 100_000  # aliases can make a small file stand for billions
REFERENCE = re.compile(r"\$\$\{|\$\{([^}]*)\}")
VARIABLE = re.compile(r"([A-Za-z_]\w*)(?::-(.*))?", re.DOTALL)
PLAIN_KEY = re.compile(r"[A-Za-z][A-Za-z_. -]{0,39}")
STANDARD_TAG = "tag:yaml.org,2002:"
TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
EXPECTED = {"Expected `int`": "expected a whole number", "Expected `float`": "expected a number"}

S = TypeVar("S", bound=msgspec.Struct)


def read_yaml(path: Path, schema: type[S], *, unread: Collection[str] = ()) -> S:
    """Keys named in `unread` keep their defaults, or a placeholder if they hold text."""
    try:
        root = yaml.compose(_read_bytes(path), yaml.SafeLoader)
        settings: S = _Document(path, unread).read(root, schema, "") if root else schema()
    except yaml.MarkedYAMLError as error:
        raise TxmonError(_syntax_message(path, error)) from None
    except yaml.YAMLError:
        raise TxmonError(f"{path} is not plain text. Save it as UTF-8.") from None
    except RecursionError:
        raise TxmonError(f"{path} is nested too deeply to be a config file.") from None
    return settings


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise TxmonError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise TxmonError(f"{path} is larger than 1 MB. Is it the right file?")
    return data


def _syntax_message(path: Path, error: yaml.MarkedYAMLError) -> str:
    marks = [mark.line + 1 for mark in (error.context_mark, error.problem_mark) if mark]
    lines = f"line {marks[0]}" if len(set(marks)) == 1 else f"lines {marks[0]} to {marks[1]}"
    if "single document" in str(error.context):
        return f"{path}, line {marks[-1]}: a second YAML document starts here. Remove the ---."
    return (
        f"{path}, {lines}: this is not valid YAML. Indent evenly with plain spaces, put one after "
        "each colon, and put 'quotes' around a value that holds % * & ! @ # : { or }."
    )


class _Document:
    def __init__(self, path: Path, unread: Collection[str]) -> None:
        self._path = path
        self._unread = unread
        self._values = 0

    def read(self, node: Node, annotation: Any, place: str) -> Any:
        self._values += 1
        if self._values > MAX_VALUES:
            raise self._error(node, place, f"the file expands to over {MAX_VALUES:,} values")
        if not node.tag.startswith(STANDARD_TAG):
            raise self._error(node, place, "put 'quotes' around a value that starts with !")
        choices = list(_alternatives(annotation))
        if _is_null(node) and NoneType in choices:
            return None
        value = self._read_as(node, [kind for kind in choices if kind is not NoneType], place)
        if isinstance(value, str) and _is_path(annotation) and value != "-":
            value = str(self._path.absolute().parent / os.path.expanduser(value))  # noqa: PTH111
        if isinstance(value, msgspec.Struct):
            return value
        try:
            return msgspec.convert(value, annotation, strict=False)
        except msgspec.ValidationError as error:
            raise self._error(node, place, _in_plain_words(str(error))) from None

    def _read_as(self, node: Node, choices: list[Any], place: str) -> Any:
        structs = [kind for kind in choices if isinstance(kind, msgspec.StructMeta)]
        containers = {get_origin(kind): get_args(kind) for kind in choices}
        scalars = [k for k in choices if k not in structs and get_origin(k) in (None, Literal)]
        if isinstance(node, ScalarNode) and scalars:
            return self._read_scalar(node, scalars, place)
        if structs:
            return self._read_struct(node, structs, place)
        if dict in containers:
            return {
                name: self.read(value, containers[dict][1], _inside(place, name))
                for name, (_, value) in self._entries(node, place).items()
            }
        if tuple in containers:
            alone = [] if _is_null(node) else [node]  # one item needs no list around it
            items = node.value if isinstance(node, SequenceNode) else alone
            kind = containers[tuple][0]
            return [self.read(item, kind, f"{place}[{i}]") for i, item in enumerate(items)]
        raise self._error(node, place, "expected a single value. Put 'quotes' around it if it is")

    def _read_scalar(self, node: Node, choices: list[Any], place: str) -> str | bool:
        if _is_null(node):
            raise self._error(node, place, "this has no value. Give one, or remove the key")
        text = REFERENCE.sub(lambda match: self._look_up(match[1], node, place), node.value)
        if choices == [bool]:
            if text.lower() not in TRUTHS:
                raise self._error(node, place, "expected true or false")
            return TRUTHS[text.lower()]
        if all(get_origin(kind) is Literal for kind in choices):
            words = [str(word) for kind in choices for word in get_args(kind)]
            return self._choose(text, words, node, place)
        return text

    def _choose(self, text: str, words: list[str], node: Node, place: str) -> str:
        for word in words:
            if word.lower() == text.lower():
                return word
        raise self._error(node, place, f"this value is not known. {_suggest(text, words)}")

    def _look_up(self, reference: str | None, node: Node, place: str) -> str:
        if reference is None:
            return "${"
        if reference.startswith("file:"):
            file = self._path.parent / reference.removeprefix("file:")
            try:
                return _read_bytes(file).decode(errors="replace").strip()
            except TxmonError as error:
                raise self._error(node, place, str(error)) from None
        if not (variable := VARIABLE.fullmatch(reference)):
            usage = "write ${NAME}, ${NAME:-default} or ${file:PATH}, or $${ for a plain ${"
            raise self._error(node, place, usage)
        name, default = variable.groups()
        value = os.environ.get(name) or default
        if value is None:
            raise self._error(node, place, f"set the environment variable {name}, which is empty")
        return value

    def _read_struct(self, node: Node, choices: list[Any], place: str) -> Any:
        entries = self._entries(node, place)
        schema = self._pick_struct(node, entries, choices, place)
        fields = {field.encode_name: field for field in msgspec.structs.fields(schema)}
        values = {}
        for name, (key, value) in entries.items():
            if name not in fields:
                shown = f" '{name}'" if PLAIN_KEY.fullmatch(name) else ""
                raise self._error(key, place, f"unknown key{shown}. {_suggest(name, fields)}")
            field = fields[name]
            if name not in self._unread:
                values[field.name] = self.read(value, field.type, _inside(place, name))
            elif str in _alternatives(field.type):
                values[field.name] = "(not read)"
        for name, field in fields.items():
            if field.required and field.name not in values:
                raise self._error(node, place, f"add the key '{name}'")
        try:
            return schema(**values)
        except (ValueError, TxmonError) as error:
            raise self._error(node, place, str(error)) from None

    def _pick_struct(
        self, node: Node, entries: dict[str, tuple[Node, Node]], choices: list[Any], place: str
    ) -> Any:
        """The alternative that the mapping's tag names. The tag is taken out of `entries`."""
        key = choices[0].__struct_config__.tag_field
        if key is None:
            return choices[0]
        tagged = {kind.__struct_config__.tag: kind for kind in choices}
        if key not in entries:
            raise self._error(node, place, f"add the key '{key}', one of: {', '.join(tagged)}")
        _, value = entries.pop(key)
        place = f"{place}.{key}"
        return tagged[self._choose(self.read(value, str, place), list(tagged), value, place)]

    def _entries(self, node: Node, place: str) -> dict[str, tuple[Node, Node]]:
        """A mapping's keys and values by name. Its own keys go over those merged in by `<<`."""
        if _is_null(node):
            return {}
        if not isinstance(node, MappingNode):
            raise self._error(node, place, "expected lines of the form 'key: value'")
        merged: dict[str, tuple[Node, Node]] = {}
        own: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            self._values += 1
            if not isinstance(key, ScalarNode) or self._values > MAX_VALUES:
                raise self._error(key, place, "expected a short list of plain keys")
            if key.tag == f"{STANDARD_TAG}merge":
                for base in value.value if isinstance(value, SequenceNode) else [value]:
                    merged = self._entries(base, place) | merged
            elif key.value in own:
                first = own[key.value][0].start_mark.line + 1
                raise self._error(key, place, f"this key repeats line {first}. Keep one of them")
            else:
                own[key.value] = key, value
        return merged | own

    def _error(self, node: Node, place: str, problem: str) -> TxmonError:
        where = f"{self._path}, line {node.start_mark.line + 1}" + (f", {place}" if place else "")
        return TxmonError(f"{where}: {problem}{'' if problem.endswith(('.', '?')) else '.'}")


def _alternatives(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) is Annotated:
        yield from _alternatives(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from _alternatives(member)
    else:
        yield annotation


def _is_path(annotation: Any) -> bool:
    """Marked by `Meta(extra={"path": True})`, and then relative to the file that names it."""
    if isinstance(annotation, msgspec.Meta):
        return "path" in (annotation.extra or {})
    return any(map(_is_path, get_args(annotation)))


def _inside(place: str, key: str) -> str:
    """An odd key is left out, as it may be a secret that lost the space after its colon."""
    return f"{place}.{key}".lstrip(".") if PLAIN_KEY.fullmatch(key) else place


def _is_null(node: Node) -> bool:
    return node.tag == f"{STANDARD_TAG}null"


def _suggest(text: str, words: Iterable[str]) -> str:
    known = list(words)
    nearest = difflib.get_close_matches(text[:100].lower(), known, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Use one of: {', '.join(known)}."


def _in_plain_words(message: str) -> str:
    for jargon, words in EXPECTED.items():
        message = message.replace(jargon, words)
    message = message.replace("`str` of length", "text of length").replace("`array`", "a list")
    return message.replace("Expected", "expected").partition(", got ")[0]
