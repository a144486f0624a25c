"""YAML as people mean it: a repeated key is an error, and `no` is a language, not false."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from nbmilter.errors import SettingsError

_MERGE = "tag:yaml.org,2002:merge"


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != _MERGE:
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value} is set twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_sequence(self, node: yaml.SequenceNode, deep: bool = False) -> list[Any]:
        # No setting is a list of booleans, but Norwegian's code is `no`.
        for item in node.value:
            if item.tag.endswith(":bool"):
                item.tag = "tag:yaml.org,2002:str"
        return super().construct_sequence(node, deep)

    def construct_plain_int(self, node: yaml.ScalarNode) -> int | str:
        # YAML 1.1 reads 030 as octal and 7:30 in base 60.
        return int(node.value) if re.fullmatch(r"[-+]?\d+(_\d+)*", node.value) else str(node.value)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_plain_int)


def read_yaml(path: Path) -> object:
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise SettingsError(f"cannot read it: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = " (indent with spaces, not tabs)" if "\\t" in str(error.problem) else ""
        raise SettingsError(f"{line}{error.problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        raise SettingsError(f"not UTF-8 text, at byte {error.position}; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"not valid YAML: {error}") from None
