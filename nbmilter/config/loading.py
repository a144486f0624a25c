"""Finding and reading the settings file. Every failure names the file and the key."""

import os
import re
from pathlib import Path
from typing import Any

import msgspec

from nbmilter.config.settings import Settings
from nbmilter.config.values import Address, Network
from nbmilter.errors import SettingsError

SYSTEM_CONFIG = Path("/etc/nbmilter/nbmilter.yaml")
_LISTENER_SECTIONS = ("smtp", "milter", "metrics", "web")


def find_config(given: Path | None) -> Path | None:
    if given:
        return given
    if named := os.environ.get("NBMILTER_CONFIG"):
        return Path(named)
    return SYSTEM_CONFIG if SYSTEM_CONFIG.exists() else None


def load_settings(config: Path | None, state_dir: Path | None = None) -> Settings:
    """Read `config`, or take the defaults if it is None. `state_dir` overrides the file's."""
    if config is None:
        settings = Settings()
    else:
        # PyYAML takes as long to import as a small command takes to run.
        from nbmilter.config.yaml_file import read_yaml

        try:
            settings = settings_from(read_yaml(config), config.absolute().parent)
        except SettingsError as error:
            raise SettingsError(f"{config}: {error}") from None
    if state_dir:
        return msgspec.structs.replace(settings, state_dir=state_dir.absolute())
    return settings


def settings_from(document: object, base: Path = Path()) -> Settings:
    """Check plain values against the model. Relative paths count from `base`."""

    def convert(kind: Any, value: Any) -> object:
        if not isinstance(value, str):
            example = {Address: "an address (host:port)", Network: "a network"}.get(kind, "a path")
            raise ValueError(f"expected {example}, got {value!r}")
        if kind is Path:
            # systemd hands credentials over in a directory that only the environment names.
            try:
                return base / Path(os.path.expandvars(value)).expanduser()
            except RuntimeError:
                raise ValueError(f"{value} is in an unknown home directory") from None
        return kind(value.strip())

    try:
        # Not strict, so that a number in quotes is still that number.
        return msgspec.convert(
            _fill_null_sections(document), Settings, dec_hook=convert, strict=False
        )
    except msgspec.ValidationError as error:
        raise SettingsError(_explain(str(error))) from None


def _fill_null_sections(document: object) -> object:
    if document is None:
        return {}
    if not isinstance(document, dict):
        return document
    filled = dict(document)
    for field in msgspec.structs.fields(Settings):
        if isinstance(field.default, msgspec.Struct) and filled.get(field.name, {}) is None:
            filled[field.name] = {"listen": None} if field.name in _LISTENER_SECTIONS else {}
    return filled


def _explain(complaint: str) -> str:
    problem, _, location = complaint.partition(" - at ")
    key = location.rpartition("$")[2].strip(".`")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        problem = f"unknown key; expected one of {', '.join(_keys_of(key))}"
        key = f"{key}.{unknown[1]}".lstrip(".")
    elif problem.startswith("Invalid enum value"):
        choices = ", ".join(_type_at(key).values)
        problem = f"expected one of {choices}, got {problem.removeprefix('Invalid enum value ')}"
    elif problem.endswith("got `str`") and problem.startswith("Expected `array"):
        problem += "; write a list in [brackets]"
    elif problem.startswith("Expected `str") and problem.endswith(("`int`", "`float`", "`bool`")):
        problem += "; put it in quotes"
    problem = problem[0].lower() + problem[1:].replace("`object`", "`mapping`")
    return f"{key}: {problem}" if key else problem


def _keys_of(key: str) -> list[str]:
    return [field.encode_name for field in _type_at(key).fields]


def _type_at(key: str) -> Any:
    """Follow a location such as `imap.accounts[0].tls` through the model's types."""
    import msgspec.inspect as types

    def unwrap(node: Any) -> Any:
        while True:
            if isinstance(node, types.Metadata):
                node = node.type
            elif isinstance(node, types.UnionType):
                node = next(
                    member
                    for member in map(unwrap, node.types)
                    if isinstance(member, types.StructType | types.LiteralType)
                )
            elif isinstance(node, types.CollectionType):
                node = node.item_type
            elif isinstance(node, types.DictType):
                node = node.value_type
            else:
                return node

    node = unwrap(types.type_info(Settings))
    for name in re.findall(r"[^.]+", re.sub(r"\[.*?\]", "", key)):
        node = unwrap(next(field.type for field in node.fields if field.encode_name == name))
    return node
