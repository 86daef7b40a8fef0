"""Every setting, with its default. Flags win over the environment, and the environment over the file."""

import difflib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from firstfault.errors import InputError
from firstfault.mute import Mute

ENVIRONMENT_PREFIX = "FIRSTFAULT_"
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d) ?"


def seconds(value: object) -> float:
    """Reads a duration such as 90s or 1h30m. A bare number is seconds."""
    text = str(value).strip().lower()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if not re.fullmatch(f"({_PART})+", text):
        raise ValueError(f"{value!r} is not a duration; write it like 10s, 5m or 1h30m")
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))


def _address(text: str) -> str:
    match = re.fullmatch(r"(\[[0-9a-fA-F:]+\]|[\w.-]*):(\d{1,5})", text)
    if not match or int(match[2]) > 65535:
        raise ValueError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:4317")
    return f"{match[1] or '0.0.0.0'}:{match[2]}"


def _url(text: str) -> str:
    # A URL can hold a secret, so the message does not repeat it.
    if not re.fullmatch(r"(?i)https?://[^\s/]+\S*", text) or not urlsplit(text).hostname:
        raise ValueError("it is not a URL; one begins with http:// or https://, and has no spaces")
    return text


def _link(*names: str) -> AfterValidator:
    def check(text: str) -> str:
        if unknown := set(re.findall(r"\{(\w+)\}", text)) - set(names):
            raise ValueError(f"{{{min(unknown)}}} is not one of {', '.join(f'{{{name}}}' for name in names)}")
        return _url(text)

    return AfterValidator(check)


def _token(text: str) -> str:
    if not re.fullmatch(r"[!-~]+", text):
        raise ValueError("a token has only ASCII letters, digits and signs, and no spaces; leave out 'Bearer'")
    return text


def _label(name: str) -> str:
    if not re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]*", name) or name in ("alertname", "incident"):
        raise ValueError("a label's name has only letters, digits and _, and is not alertname or incident")
    return name


def _listed(value: object) -> object:
    return value.split(",") if isinstance(value, str) else value or []


Url = Annotated[str, AfterValidator(_url)]
BaseUrl = Annotated[Url, AfterValidator(lambda text: text.rstrip("/"))]
RunbookUrl = Annotated[str, _link("service", "kind")]
Token = Annotated[str, AfterValidator(_token)]
Duration = Annotated[float, BeforeValidator(seconds)]
Address = Annotated[str, AfterValidator(_address)]
GrpcAddress = Annotated[str, AfterValidator(lambda text: text if text.startswith("unix:/") else _address(text))]
Device = Annotated[Literal["auto", "cpu", "cuda"], BeforeValidator(lambda value: str(value).strip().lower())]
Folder = Annotated[Path, AfterValidator(Path.expanduser)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True)

    grpc: GrpcAddress = Field(
        default="127.0.0.1:4317", description="Where OTLP/gRPC listens. It may be `unix:///path`."
    )
    http: Address = Field(default="127.0.0.1:4318", description="Where OTLP/HTTP listens.")
    web: Address = Field(default="127.0.0.1:9464", description="Where the page, the API and `/metrics` listen.")
    state_dir: Folder | None = Field(default=None, description="Folder of the store. Without one, nothing is saved.")
    retention: Duration = Field(default=86400, ge=600, description="How long the store keeps summaries.")
    tick: Duration = Field(default=10, ge=1, le=60, description="The span of time that one summary covers.")
    lateness: Duration = Field(
        default=6,
        le=600,
        description="The least that a tick waits for delayed records. Slow data stretches it to 30 s.",
    )
    accept_after: Duration = Field(
        default=3600, ge=60, description="How long a change must last before it is learned as the new usual."
    )
    device: Device = Field(
        default="auto", description="`auto` takes a GPU where one works. `cuda` refuses to start without one."
    )
    otlp_endpoint: BaseUrl | None = Field(
        default=None, description="An OTLP/HTTP base URL to send results to. Without one, nothing is sent."
    )
    public_url: BaseUrl | None = Field(
        default=None, description="The page's address as people reach it, for links and feedback. Else links use `web`."
    )
    models: Folder | None = Field(default=None, description="A model folder to use in place of the shipped one.")
    trace_url: Annotated[str, _link("trace_id", "span_id")] | None = Field(
        default=None, description="A link to a trace in your backend, with `{trace_id}` and perhaps `{span_id}` in it."
    )
    runbook_url: RunbookUrl | None = Field(
        default=None, description="A link to a runbook, in which `{service}` and `{kind}` are the suspect's."
    )
    runbooks: dict[str, RunbookUrl] = Field(default={}, description="Services that have another `runbook_url`.")
    grafana_url: BaseUrl | None = Field(default=None, description="A Grafana to annotate.")
    grafana_token: Token | None = Field(default=None, description="Its service account token.")
    alertmanager_url: Annotated[list[BaseUrl], BeforeValidator(_listed)] = Field(
        default=[], description="An Alertmanager to post to, or a list of all the members of its cluster."
    )
    alertmanager_labels: dict[Annotated[str, AfterValidator(_label)], str] = Field(
        default={}, description="More labels for its alerts, to route them by."
    )
    webhook_url: Url | None = Field(default=None, description="Where to post each incident as JSON.")
    webhook_token: Token | None = Field(default=None, description="A bearer token for it.")
    slack_url: Url | None = Field(default=None, description="An incoming webhook that takes Slack's messages.")
    send_timeout: Duration = Field(default=10, gt=0, le=60, description="How long to wait for a destination's answer.")
    mutes: Annotated[list[Mute], BeforeValidator(lambda value: value or [])] = Field(
        default=[], description="[Mutes and maintenance windows](alerts.md#mutes)."
    )

    @property
    def site(self) -> str:
        """The address of the page."""
        return self.public_url or f"http://{self.web}"


class _UniqueKeys(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _read(file: Path) -> dict[str, object]:
    try:
        with file.open("rb") as stream:
            values = yaml.load(stream, _UniqueKeys) or {}
    except (OSError, ValueError, yaml.YAMLError) as error:  # A date that does not exist is a ValueError.
        raise InputError(f"cannot read the settings in {file}: {error}") from error
    if not isinstance(values, dict):
        raise InputError(f"{file} must hold lines of the form 'key: value'")
    return {str(key): value for key, value in values.items()}


def _explain(problem: ErrorDetails, source: str) -> str:
    inner = problem["loc"][1:]
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        known = (Mute if inner else Settings).model_fields
        near = difflib.get_close_matches(str(problem["loc"][-1]).lower(), known, 1)
        message = "unknown setting" + (f"; did you mean {near[0]}?" if near else f"; there are {', '.join(known)}")
    if problem["type"] == "model_type":
        message = "write it like '- service: payment'"
    places = [f"entry {part + 1}" if isinstance(part, int) else part for part in inner if part != "[key]"]
    return f"{', '.join([source, *places])}: {message}"


def load(file: Path | None, environment: Mapping[str, str], flags: Mapping[str, object]) -> Settings:
    given = {key: (value, f"{key} in {file}") for key, value in (_read(file) if file else {}).items()}
    # Only known variables are read: Kubernetes sets others, such as FIRSTFAULT_PORT, for a Service of that name.
    for key in Settings.model_fields:
        if text := environment.get(variable := ENVIRONMENT_PREFIX + key.upper()):
            given[key] = (text, variable)
    given |= {key: (value, "--" + key.replace("_", "-")) for key, value in flags.items() if value is not None}
    try:
        return Settings.model_validate({key: value for key, (value, _) in given.items()})
    except ValidationError as error:
        problems = (_explain(problem, given[str(problem["loc"][0])][1]) for problem in error.errors())
        raise InputError("\n".join(problems)) from None
