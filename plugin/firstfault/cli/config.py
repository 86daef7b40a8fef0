"""Reads the settings. Flags win over the environment, and the environment over the file."""

import difflib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from firstfault.base.known_metric import KnownMetric
from firstfault.base.mute import Mute
from firstfault.errors import InputError
from firstfault.settings import Settings

ENVIRONMENT_PREFIX = "FIRSTFAULT_"
SECRETS = (
    *("token", "otlp_token", "grafana_token", "webhook_token", "webhook_url", "slack_url"),
    *("prometheus_token", "prometheus_login", "jaeger_token", "jaeger_login"),
)
"""The settings that can also be read from a file, which the same key with _file after it names."""
_SECRET_FILES = [f"{key}_file" for key in SECRETS]
_KEYS = [*Settings.model_fields, *_SECRET_FILES]
_ENTRIES: dict[str, tuple[type[BaseModel], str]] = {
    "mutes": (Mute, "service: payment"),
    "metrics": (KnownMetric, "{name: app.workers.busy, evidence: tasks}"),
}
"""The settings that are lists of entries, with an example of one."""
_FLAGS = {
    "prometheus_url": "prometheus",
    "prometheus_selector": "selector",
    "prometheus_metrics": "metric",
    "jaeger_url": "jaeger",
    "jaeger_services": "service",
}
"""The flags that have a shorter name than their setting."""
_Given = dict[str, tuple[object, str]]
"""Each key's value, and where it was set."""


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


# Each setting reads its own text. To YAML, the token 0123 is the number 83, and the service `no` is false.
for _tag in ("int", "float", "bool"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def _read(file: Path) -> dict[str, object]:
    try:
        with file.open("rb") as stream:
            values = yaml.load(stream, _Loader) or {}
    except (OSError, ValueError, yaml.YAMLError) as error:  # A date that does not exist is a ValueError.
        # YAML takes a secret that begins with * or ! for an alias or a tag, and would repeat it.
        cause = re.sub(r"(alias|tag) ['\"].*", r"\1; put the value in quotes", str(error))
        raise InputError(f"cannot read the settings in {file}: {cause}") from None
    if not isinstance(values, dict):
        raise InputError(f"{file} must hold lines of the form 'key: value'")
    return {str(key): value for key, value in values.items()}


def _with_secrets(given: _Given) -> _Given:
    for key, file_key in zip(SECRETS, _SECRET_FILES, strict=True):
        if file_key in given:
            path, source = given.pop(file_key)
            if key in given:
                raise InputError(f"set either {given[key][1]} or {source}")
            try:
                given[key] = (Path(str(path)).expanduser().read_text("utf-8-sig", "replace"), source)
            except OSError as error:  # The path is not repeated, in case it is the secret itself.
                raise InputError(f"{source}: cannot read the file that it names: {error.strerror}") from None
        # A template that leaves a token out would otherwise open the door.
        if key in ("token", "otlp_token") and key in given and not str(given[key][0] or "").strip():
            raise InputError(f"{given[key][1]}: the token is empty")
    return given


def _explain(problem: ErrorDetails, given: _Given) -> str:
    message = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        return message
    key, *inner = problem["loc"]
    if problem["type"] == "extra_forbidden":
        known = [*_ENTRIES[str(key)][0].model_fields] if inner else _KEYS
        near = difflib.get_close_matches(str(problem["loc"][-1]).lower(), known, 1)
        message = "unknown setting" + (f"; did you mean {near[0]}?" if near else f"; there are {', '.join(known)}")
    if problem["type"] == "model_type":
        message = f"write it like '- {_ENTRIES[str(key)][1]}'"
    places = [f"entry {part + 1}" if isinstance(part, int) else part for part in inner if part != "[key]"]
    return f"{', '.join([given[str(key)][1], *places])}: {message}"


def load(file: Path | None, environment: Mapping[str, str], flags: Mapping[str, object]) -> Settings:
    given = _with_secrets({key: (value, f"{key} in {file}") for key, value in (_read(file) if file else {}).items()})
    # Only known variables are read: Kubernetes sets others, such as FIRSTFAULT_PORT, for a Service of that name.
    variables = {key: ENVIRONMENT_PREFIX + key.upper() for key in _KEYS}
    given |= _with_secrets({key: (environment[name], name) for key, name in variables.items() if environment.get(name)})
    names = {key: "--" + _FLAGS.get(key, key.replace("_", "-")) for key in flags}
    given |= {key: (value, names[key]) for key, value in flags.items() if value is not None}
    try:
        return Settings.model_validate({key: value for key, (value, _) in given.items()})
    except ValidationError as error:
        raise InputError("\n".join(_explain(problem, given) for problem in error.errors())) from None
