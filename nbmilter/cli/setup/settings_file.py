"""Adding keys to nbmilter.yaml, with its comments and layout left as they are."""

import json
from pathlib import Path

import yaml

from nbmilter.cli.setup.machine import await_answer, reachable, run, runs_systemd
from nbmilter.cli.setup.steps import SetupStep
from nbmilter.config.loading import SYSTEM_CONFIG
from nbmilter.config.values import Address
from nbmilter.errors import SettingsError


def plan_settings(
    config: Path, missing: dict[tuple[str, str], Address], milter: Address
) -> SetupStep:
    """`missing` has the addresses to set, by section and key."""
    step = SetupStep("nbmilter")
    is_the_service = runs_systemd() and config.resolve() == SYSTEM_CONFIG.resolve()
    if missing:
        text = config.read_text() if config.exists() else "smtp: null\n"
        step.lines = [f"# {config}", *([] if config.exists() else text.splitlines())]
        for (section, key), address in missing.items():
            text = with_setting(text, section, key, str(address))
            step.lines += [f"{section}:", f"  {key}: {json.dumps(str(address))}"]
        step.files[config] = text.encode()
        if not is_the_service:
            step.notes.append("systemd does not run the daemon on this file, so send it SIGHUP.")

    def reload() -> None:
        if is_the_service:
            run("systemctl", "reload-or-restart" if missing else "start", "nbmilter")

    def activate() -> None:
        reload()
        # Postfix would defer all mail if it were pointed at a milter that is not there.
        await_answer(reachable(milter), "Start nbmilter with the settings above, and try again.")

    step.activate, step.recover = activate, reload
    return step


def with_setting(text: str, section: str, key: str, value: str) -> str:
    """Return the YAML `text` with `section.key` set."""
    expected = yaml.safe_load(text) or {}
    expected[section] = (expected.get(section) or {}) | {key: value}
    changed = _with_path(text, yaml.compose(text), [section, key], json.dumps(value))
    try:
        if yaml.safe_load(changed) == expected:
            return changed
    except yaml.YAMLError:
        pass
    raise SettingsError(f"cannot edit the settings safely; set {section}.{key} to {value} by hand")


def _with_path(text: str, node: yaml.Node | None, path: list[str], value: str) -> str:
    """Set `path`, which is what remains of [section, key], below `node`."""
    entry = f"{path[0]}: {{{path[1]}: {value}}}" if path[1:] else ": ".join([*path, value])
    appended = text.removesuffix("\n") + "\n" + ":\n  ".join(path) + f": {value}\n"
    if node is None:
        return appended
    start, end = node.start_mark.index, node.end_mark.index
    if not isinstance(node, yaml.MappingNode):
        space = " " if start == end else ""  # A key with nothing after its colon.
        return text[:start] + space + (f"{{{entry}}}" if path else value) + text[end:]
    for name, child in node.value:
        if name.value == path[0]:
            return _with_path(text, child, path[1:], value)
    if node.flow_style:
        return f"{text[: start + 1]}{entry}{', ' if node.value else ''}{text[start + 1 :]}"
    indent = " " * node.start_mark.column
    if not indent:
        return appended
    return f"{text[:start]}{entry}\n{indent}{text[start:]}"
