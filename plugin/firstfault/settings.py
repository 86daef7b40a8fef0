"""Every setting, with its default."""

import re
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from firstfault.base.known_metric import KnownMetric
from firstfault.base.limits import Limits
from firstfault.base.mute import Mute
from firstfault.base.notation import (
    Address,
    BackendUrl,
    BaseUrl,
    BaseUrls,
    Device,
    Duration,
    GrpcAddress,
    HeaderName,
    LabelName,
    Location,
    Login,
    Memory,
    Names,
    Role,
    RunbookUrl,
    Selector,
    Severity,
    Tenant,
    Token,
    TraceUrl,
    Url,
)


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True, hide_input_in_errors=True
    )

    grpc: GrpcAddress = Field(
        default="127.0.0.1:4317", description="Where OTLP/gRPC listens. It may be `unix:///path`."
    )
    http: Address = Field(default="127.0.0.1:4318", description="Where OTLP/HTTP listens.")
    web: Address = Field(default="127.0.0.1:9464", description="Where the page, the API and `/metrics` listen.")
    role: Role = Field(default="all", description="`worker` or `scorer` for [scale-out](scale-out.md).")
    scorer_url: BaseUrl | None = Field(
        default=None, description="For a worker, the scorer's gRPC port, after `http://` or `https://`."
    )
    token: Token | None = Field(
        default=None, repr=False, description="The [bearer token](security.md#tokens) that every listener asks for."
    )
    otlp_token: Token | None = Field(default=None, repr=False, description="A token that may only send telemetry.")
    allow_anonymous: bool = Field(default=False, description="`true` shows incidents off loopback with no `token`.")
    tls_cert: Location | None = Field(
        default=None, description="A PEM certificate chain. It turns [TLS](security.md#tls) on."
    )
    tls_key: Location | None = Field(default=None, description="Its private key, in PEM with no passphrase.")
    tls_client_ca: Location | None = Field(
        default=None, description="The authorities of which every client must show a certificate."
    )
    tls_ca: Location | None = Field(
        default=None, description="The authorities to trust when asking a sidecar. Else the public ones."
    )
    state_dir: Location | None = Field(default=None, description="Folder of the store. Without one, nothing is saved.")
    retention: Duration = Field(default=86400, ge=600, description="How long the store keeps summaries.")
    memory_limit: Memory = Field(
        default=Limits.memory, description="The memory to stay under, from which [the other limits](limits.md) follow."
    )
    max_instances: int = Field(default=Limits.instances, ge=10, description="How many instances may send at a time.")
    tick: Duration = Field(default=10, ge=1, le=60, description="The span of time that one summary covers.")
    lateness: Duration = Field(
        default=6,
        le=600,
        description="The least that a tick waits for delayed records. Slow data stretches it, up to about 3 minutes.",
    )
    log_text: bool = Field(
        default=True, description="`false` [shows and stores no text of any log](privacy.md#no-log-text)."
    )
    accept_after: Duration = Field(
        default=3600, ge=60, description="How long a change must last before it is learned as the new usual."
    )
    device: Device = Field(
        default="auto", description="`auto` takes a GPU if it is faster. `cuda` refuses to start without one."
    )
    otlp_endpoint: BaseUrl | None = Field(
        default=None, description="An OTLP/HTTP base URL to send results to. Without one, nothing is sent."
    )
    public_url: BaseUrl | None = Field(
        default=None, description="The page's address as people reach it, for links and feedback. Else links use `web`."
    )
    models: Location | None = Field(default=None, description="A model folder to use in place of the shipped one.")
    trace_url: TraceUrl | None = Field(
        default=None, description="A link to a trace in your backend, with `{trace_id}` and perhaps `{span_id}` in it."
    )
    runbook_url: RunbookUrl | None = Field(
        default=None, description="A link to a runbook, in which `{service}` and `{kind}` are the suspect's."
    )
    runbooks: dict[str, RunbookUrl] = Field(default={}, description="Services that have another `runbook_url`.")
    grafana_url: BaseUrl | None = Field(default=None, description="A Grafana to annotate.")
    grafana_token: Token | None = Field(default=None, repr=False, description="Its service account token.")
    alertmanager_url: BaseUrls = Field(
        default=[], description="An Alertmanager to post to, or a list of all the members of its cluster."
    )
    alertmanager_labels: dict[LabelName, str] = Field(
        default={}, description="More labels for its alerts, to route them by."
    )
    webhook_url: Url | None = Field(default=None, repr=False, description="Where to post each incident as JSON.")
    webhook_token: Token | None = Field(default=None, repr=False, description="A bearer token for it.")
    slack_url: Url | None = Field(
        default=None, repr=False, description="An incoming webhook that takes Slack's messages."
    )
    slack_severity: Severity = Field(
        default="critical", description="The least severity that Slack is told of: `critical` or `warning`."
    )
    send_timeout: Duration = Field(default=10, gt=0, le=60, description="How long to wait for a destination's answer.")
    mutes: Annotated[list[Mute], BeforeValidator(lambda value: value or [])] = Field(
        default=[], description="[Mutes and maintenance windows](alerts.md#mutes)."
    )
    metrics: Annotated[list[KnownMetric], BeforeValidator(lambda value: value or [])] = Field(
        default=[], description="[What your own metrics mean](extending.md#your-own-metrics)."
    )
    prometheus_url: BackendUrl | None = Field(
        default=None, repr=False, description="A Prometheus to [fetch past metrics from](record.md)."
    )
    prometheus_selector: Selector | None = Field(
        default=None, description="Labels that the fetched series must have, such as `namespace=shop`."
    )
    prometheus_metrics: Names = Field(
        default=[], description="Metrics to fetch besides those that the conventions know. `*` is a wildcard."
    )
    prometheus_token: Token | None = Field(default=None, repr=False, description="A bearer token for Prometheus.")
    prometheus_login: Login | None = Field(
        default=None, repr=False, description="`USER:PASSWORD`, for basic authentication at Prometheus."
    )
    prometheus_tenant: Tenant | None = Field(default=None, description="The tenant whose metrics are fetched.")
    prometheus_tenant_header: HeaderName = Field(default="X-Scope-OrgID", description="The header that names it.")
    jaeger_url: BackendUrl | None = Field(
        default=None, repr=False, description="A Jaeger to [fetch past traces from](record.md)."
    )
    jaeger_services: Names = Field(default=[], description="The services whose traces are fetched. Else all of them.")
    jaeger_token: Token | None = Field(default=None, repr=False, description="A bearer token for Jaeger.")
    jaeger_login: Login | None = Field(
        default=None, repr=False, description="`USER:PASSWORD`, for basic authentication at Jaeger."
    )
    jaeger_tenant: Tenant | None = Field(default=None, description="The tenant whose traces are fetched.")
    jaeger_tenant_header: HeaderName = Field(default="x-tenant", description="The header that names it.")
    fetch_ca: Location | None = Field(
        default=None, description="The authorities to trust at Prometheus and Jaeger. Else the public ones."
    )
    fetch_timeout: Duration = Field(default=60, gt=0, le=3600, description="How long to wait for either to answer.")
    fetch_concurrency: int = Field(default=4, ge=1, le=32, description="How many queries may be under way at once.")
    fetch_history: Duration = Field(
        default=1800, ge=60, le=86400, description="How much is fetched before `diagnose --at`, and to warm `serve` up."
    )

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if bool(self.tls_cert) != bool(self.tls_key) or (self.tls_client_ca and not self.tls_cert):
            raise ValueError("TLS needs both tls_cert and tls_key")
        if not self.log_text and any(mute.log for mute in self.mutes):
            raise ValueError("a mute of a log line needs its text; take it out, or set log_text to true")
        if self.token and self.allow_anonymous:
            raise ValueError("set either token or allow_anonymous")
        if (self.role == "worker") != bool(self.scorer_url):
            raise ValueError("a worker needs scorer_url, and no other role has one")
        for backend in ("prometheus", "jaeger"):
            if getattr(self, f"{backend}_token") and getattr(self, f"{backend}_login"):
                raise ValueError(f"set either {backend}_token or {backend}_login")
        return self

    @property
    def limits(self) -> Limits:
        return Limits(self.memory_limit, self.max_instances).fitted()

    @property
    def shown_labels(self) -> frozenset[str]:
        """The labels that `metrics` names. Their values are needed, and so are not hidden."""
        return frozenset(label for entry in self.metrics for label in entry.labels)

    @property
    def scheme(self) -> str:
        return "https" if self.tls_cert else "http"

    @property
    def local_site(self) -> str:
        """The page's address on this machine. No link or certificate can name the one that stands for all."""
        return f"{self.scheme}://" + re.sub(r"^(0\.0\.0\.0|\[::\]):", "localhost:", self.web)

    @property
    def site(self) -> str:
        """The address of the page."""
        return self.public_url or self.local_site
