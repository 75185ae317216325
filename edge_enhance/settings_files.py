"""TOML files of settings, such as training recipes and build profiles, laid over a dataclass of defaults."""

from __future__ import annotations

import math
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import tomli

from .errors import InputError, reason

Settings = TypeVar("Settings")


def read_settings(path: Path, defaults: Settings, kind: str) -> Settings:
    """`kind` is the option that named the file."""
    try:
        table = tomli.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: not a readable {kind} ({reason(error)}); give a TOML file") from error
    if not table:
        raise InputError(f"{path}: the {kind} holds no settings; check the file, or leave --{kind} out")
    return _overridden(defaults, table, path)


def _overridden(defaults: Any, table: dict[str, Any], path: Path) -> Any:
    names = [setting.name for setting in fields(defaults)]
    changes = {}
    for name, value in table.items():
        if name not in names:
            raise InputError(f"{path}: unknown setting {name!r}; use one of {', '.join(names)}")
        default = getattr(defaults, name)
        if is_dataclass(default) and isinstance(value, dict):
            changes[name] = _overridden(default, value, path)
        elif isinstance(default, str) and isinstance(value, str):
            changes[name] = value
        elif (type(default), type(value)) in (
            (bool, bool),
            (int, int),
            (float, float),
            (float, int),
        ) and 0 <= value < math.inf:
            changes[name] = type(default)(value)
        else:
            wanted = "text in quotes" if isinstance(default, str) else f"a value like {str(default).lower()}"
            raise InputError(f"{path}: {name} cannot be {value!r}; write {wanted}")
    return replace(defaults, **changes)
