"""YAML configs. They hold plain values only, so reading one never imports or runs anything."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BeforeValidator, TypeAdapter, ValidationError

from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError, some_of

type Config = StrPath | Mapping[str, Any]
type Overrides = Sequence[str] | Mapping[str, Any]
_PACKAGE = Path(__file__).parents[1]
_MOST_BYTES, _MOST_VALUES = 4 << 20, 200_000
_adapter: Any = cache(TypeAdapter)


def _paths(value: Any) -> list[str]:
    paths = value if isinstance(value, list | tuple) else [] if value is None else [value]
    return [os.path.expandvars(str(path).replace("$SAMPLES", str(_PACKAGE / "samples"))) for path in paths]


Paths = Annotated[list[str], BeforeValidator(_paths)]
"""One path, glob or URL, or a list of them, in which $NAME stands for an environment variable or for the SAMPLES."""
OnePath = Annotated[str, BeforeValidator(lambda value: _paths(value)[0] if isinstance(value, str | Path) else value)]


@dataclass(frozen=True)
class RawConfig:
    """A config's `fields` before they are checked, and its `name` for messages."""

    name: str
    fields: dict[str, Any]

    @classmethod
    def read(cls, source: Config, overrides: Overrides = ()) -> RawConfig:
        """`overrides` are words such as `training.epochs=3`, or a mapping with such dotted keys."""
        name = "the config" if isinstance(source, Mapping) else str(source)
        fields = dict(source) if isinstance(source, Mapping) else _load(_find(Path(source)).read_bytes(), name)
        if not isinstance(fields, dict):
            raise InputError(f"{name}: not a config; it needs task and data, as in docs/training.md")
        for key, value in overrides.items() if isinstance(overrides, Mapping) else map(_override, overrides):
            fields = _with(fields, key.split("."), value)
        return cls(name, fields)


def checked[Settings](kind: type[Settings], fields: object, name: str) -> Settings:
    """The dataclass `kind` from plain values, or one line on all that do not fit."""
    try:
        return _adapter(kind).validate_python(fields, extra="forbid")
    except ValidationError as error:
        schema = _adapter(kind).json_schema()
        known = list(_keys(schema, schema.get("$defs", {})))
        problems = (_problem(each, known) for each in error.errors())
        raise InputError(f"{name}: {some_of(problems, 10, '; ')}") from error


def _find(path: Path) -> Path:
    """A file, or else a config that the package carries, as `weather/storm` or `configs/weather/storm.yaml`."""
    bundled = _PACKAGE.joinpath("configs", *path.parts[-2:-1], f"{path.stem}.yaml")
    is_its_name = not path.is_absolute() and path.parts[:-2] in ((), ("configs",))
    return bundled if is_its_name and not path.exists() and bundled.is_file() else path


def _problem(error: Any, known: list[str]) -> str:
    place = ".".join(map(str, error["loc"])) or "as a whole"
    if error["type"] not in ("unexpected_keyword_argument", "extra_forbidden"):
        return f"{place}: {error['msg'].removeprefix('Value error, ')}"
    section = ".".join(step for step in error["loc"][:-1] if isinstance(step, str))
    # Of keys with one name, that in the same section comes last and wins.
    by_name = {key.rpartition(".")[2]: key for key in sorted(known, key=lambda key: key.rpartition(".")[0] == section)}
    close = get_close_matches(str(error["loc"][-1]).lower(), by_name, 1, 0.7)
    return f"{place}: is not a setting" + (f" (did you mean {by_name[close[0]]}?)" if close else "")


def _keys(schema: dict[str, Any], definitions: dict[str, Any], section: str = "") -> Iterator[str]:
    """The dotted keys of a JSON schema."""
    schema = definitions.get(schema.get("$ref", "").rpartition("/")[2], schema)
    for key, inner in schema.get("properties", {}).items():
        yield section + key
        yield from _keys(inner, definitions, f"{section}{key}.")
    for inner in [*schema.get("anyOf", ()), *([schema["items"]] if "items" in schema else ())]:
        yield from _keys(inner, definitions, section)


def _load(text: str | bytes, name: str) -> Any:
    try:
        # Merge keys copy what they name while loading, so the size is taken from the nodes.
        if len(text) <= _MOST_BYTES and _size(yaml.compose(text, yaml.SafeLoader)) <= _MOST_VALUES:
            return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise InputError(f"{name}: not readable YAML ({error})") from error
    except RecursionError:
        raise InputError(f"{name}: is nested too deeply to be a config") from None
    raise InputError(f"{name}: is past a config's limit of {_MOST_BYTES >> 20} MB or {_MOST_VALUES:,} values")


def _size(root: yaml.Node | None) -> int:
    """How many values there are with every alias written out, counted until they are too many."""
    count, pending = 0, [root]
    while pending and (count := count + 1) + len(pending) <= _MOST_VALUES + 1:
        if isinstance(node := pending.pop(), yaml.MappingNode):
            pending += [each for pair in node.value for each in pair]
        elif isinstance(node, yaml.SequenceNode):
            pending += node.value
    return count + len(pending)


def _override(word: str) -> tuple[str, Any]:
    key, equals, value = word.partition("=")
    if not equals:
        raise InputError(f"{word}: an override is KEY=VALUE, as in training.epochs=3")
    return key, _load(value, word)


def _with(fields: object, keys: Sequence[str], value: Any) -> Any:
    if not keys:
        return value
    section = fields if isinstance(fields, Mapping) else {}
    return {**section, keys[0]: _with(section.get(keys[0]), keys[1:], value)}
