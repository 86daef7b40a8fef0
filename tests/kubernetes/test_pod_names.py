"""Which pod our Collector names in the telemetry that it passes on to the backend."""

import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from pods import ADDRESSES, Release
from senders import SIGNALS, agent, of_every_signal, relayed, resources, schedule

import sdk
from running import eventually, post
from standins import Receiver

WHERE = ["--namespace", "shop"]
CART, AGENT, PROXY, DATABASE = "shop-cart-api-7d9c5b6f4d-x2k8p", "otel-agent-q7m4z", "cart-api-proxy-b5n2w", "user-db-0"
EXPORTER = "node-exporter-h6v9t"
# The last has the address of its node.
PODS = {CART: "127.0.9.1", AGENT: "127.0.9.2", PROXY: "127.0.9.3", DATABASE: "127.0.9.4", EXPORTER: "127.0.9.5"}
APPLICATION = {"service.name": "cart-api"}
PYTHON = "OTel-OTLP-Exporter-Python/1.45.2"


@pytest.fixture(scope="module")
def names(cluster):
    cluster.run("kubectl", "create", "namespace", "shop")
    cluster.install(WHERE, {})
    yield {name: schedule(cluster, WHERE, name, ip, host_network=name == EXPORTER) for name, ip in PODS.items()}
    cluster.run("helm", "uninstall", "firstfault", *WHERE)


class Gateway:
    """Our Collector with the chart's config, and the backend behind it."""

    def __init__(self, stack, backend):
        self._stack, self._backend = stack, backend

    def seen_from(self, pod, port=4318):
        return self._stack.enter_context(relayed(PODS[pod], f"{ADDRESSES['scorer']}:{port}"))

    def passes_on(self, sent, send, copies=1):
        """What the backend's resource has that `sent` had not. It is the same for every signal."""
        self._backend.taken.clear()
        send(of_every_signal(sent))
        eventually(lambda: len(resources(self._backend.bodies)) == len(SIGNALS) * copies)
        first, *others = resources(self._backend.bodies)
        assert all(each == first for each in others)
        assert sent.items() <= first.items()
        return {key: value for key, value in first.items() if key not in sent}

    def adds(self, sent, pod, user_agent=PYTHON, **headers):
        return self.passes_on(sent, poster(self.seen_from(pod), User_Agent=user_agent, **headers))


def poster(address, **headers):
    def send(requests):
        for signal, data in requests:
            assert post(address, f"/v1/{signal}", data, Content_Type="application/x-protobuf", **headers)[0] == 200

    return send


@contextmanager
def running_gateway(cluster, processors=None, pipeline=None, **values):
    with ExitStack() as stack:
        backend = stack.enter_context(Receiver())
        url = backend.url.replace("127.0.0.1", "localhost")
        config = {
            "processors": {"batch": {"timeout": "10ms"}} | (processors or {}),
            "exporters": {"otlp_http": {"endpoint": url, "encoding": "json", "compression": "none"}},
            "service": {"pipelines": dict.fromkeys(SIGNALS, {"exporters": ["otlp_http"]} | (pipeline or {}))},
        }
        cluster.install(WHERE, {"collector": {"config": config} | values})
        release = Release(cluster, "shop", Path(stack.enter_context(tempfile.TemporaryDirectory())))
        (pod,) = release.pods
        release.launch(stack, pod, pod["spec"]["containers"][1])
        yield Gateway(stack, backend)


class TestByDefault:
    @pytest.fixture(scope="class")
    @staticmethod
    def gateway(cluster, names):
        with running_gateway(cluster) as running:
            yield running

    @pytest.fixture(scope="class")
    @staticmethod
    def forwarded(gateway):
        """What a resource gains when a real Collector in the agent's pod forwards it."""
        with agent(gateway.seen_from(AGENT, 4317), gateway.seen_from(AGENT)) as address:
            yield lambda sent: gateway.passes_on(sent, poster(address, User_Agent=PYTHON), copies=2)

    @pytest.mark.parametrize(
        "sent",
        [
            APPLICATION,
            {"k8s.node.name": "node-2"},
            {"host.name": "node-2"},
            {"host.name": AGENT, "service.name": "otel-agent"},
            {"k8s.pod.name": "elsewhere"},
            {"k8s.pod.ip": PODS[EXPORTER]},
        ],
        ids=str,
    )
    def test_what_an_agent_forwards_gains_no_pod(self, forwarded, sent):
        assert forwarded(sent) == {}

    @pytest.mark.parametrize(
        ("pod", "keys"),
        [
            (CART, ["k8s.pod.ip"]),
            (CART, ["k8s.pod.uid"]),
            (CART, ["k8s.pod.name", "k8s.namespace.name"]),
            (EXPORTER, ["k8s.pod.ip", "k8s.pod.uid"]),
            (EXPORTER, ["k8s.pod.name", "k8s.namespace.name"]),
        ],
        ids=str,
    )
    def test_a_forwarded_resource_that_says_its_pod_gains_the_rest(self, forwarded, names, pod, keys):
        sent = {key: (names[pod] | {"k8s.pod.ip": PODS[pod]})[key] for key in keys}
        assert forwarded(sent) | sent == names[pod] | sent

    @pytest.mark.parametrize(("protocol", "port"), [("grpc", 4317), ("http", 4318)])
    def test_the_real_sdk_gains_its_pod_unless_a_proxy_relays_it(self, gateway, names, protocol, port):
        def through(pod):
            address = gateway.seen_from(pod, port)
            return lambda pairs: sdk.send(protocol, address, [SimpleNamespace(signal=s, data=d) for s, d in pairs])

        assert gateway.passes_on(APPLICATION, through(CART)) == names[CART]
        assert gateway.passes_on(APPLICATION, through(PROXY)) == {}

    @pytest.mark.parametrize(
        "user_agent",
        [
            "OTel OTLP Exporter Go/1.47.0",
            "OTel Go OTLP over HTTP/protobuf metrics exporter/1.47.0",
            "OTel-OTLP-Exporter-Java/1.60.1",
            "OTel-OTLP-Exporter-JavaScript/0.200.0",
            "Elastic-Otel-Distro-Dotnet/1.0.0 OTel-OTLP-Exporter-Dotnet/1.6.0",
        ],
    )
    def test_so_do_the_sdks_of_other_languages(self, gateway, names, user_agent):
        assert gateway.adds(APPLICATION, CART, user_agent) == names[CART]

    @pytest.mark.parametrize(
        ("pod", "sent"),
        [
            (CART, {"service.name": "Cart.Api"}),
            (CART, {"service.name": "unknown_service", "host.name": CART}),
            (CART, {"service.name": "basket", "k8s.pod.name": CART}),
            (DATABASE, {"service.name": "user-db"}),
        ],
        ids=str,
    )
    def test_an_sdk_is_known_by_its_host_its_service_or_its_pod(self, gateway, names, pod, sent):
        assert gateway.adds(sent, pod) | sent == names[pod] | sent

    @pytest.mark.parametrize(
        ("pod", "sent", "headers"),
        [
            (CART, APPLICATION, {"user_agent": "Fluent-Bit"}),
            (CART, APPLICATION, {"user_agent": ""}),
            (CART, APPLICATION, {"X_Forwarded_For": "127.0.9.9"}),
            (CART, APPLICATION | {"host.name": "node-1"}, {}),
            (CART, APPLICATION | {"k8s.node.name": "node-1"}, {}),
            (CART, {"service.name": "art-api"}, {}),
            (PROXY, APPLICATION | {"k8s.deployment.name": "cart-api"}, {}),
            (EXPORTER, {"service.name": "node-exporter"}, {}),
        ],
        ids=str,
    )
    def test_in_doubt_a_resource_is_left_as_it_was_sent(self, gateway, pod, sent, headers):
        assert gateway.adds(sent, pod, **headers) == {}


def test_trust_and_the_users_own_pipelines_and_options_are_followed(cluster, names):
    extract = {"k8s_attributes": {"extract": {"metadata": ["k8s.pod.name", "k8s.pod.ip"]}}}
    with running_gateway(cluster, extract, {"processors": ["k8s_attributes"]}, trustSdkAddress=True) as gateway:
        sent = {"service.name": "basket"}
        assert gateway.adds(sent, CART) == {"k8s.pod.name": CART, "k8s.pod.ip": PODS[CART]}
        assert gateway.adds(sent, AGENT, "OpenTelemetry Collector Contrib/0.165.0 (linux/amd64)") == {}
        assert gateway.adds(sent, PROXY, Via="1.1 proxy") == {}
        assert gateway.adds(sent, EXPORTER) == {}
