"""A throwaway RabbitMQ server with one queue."""

import contextlib
import secrets
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import requests
from examples.shop.process import Process, ShopError, free_port

QUEUE = "shipments"
NODE = "rabbit@localhost"
# One scheduler that does not spin while it waits, and no listener or name lookup beyond loopback.
ERLANG_FLAGS = "+S 1 +sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false"
ERLANG_FLAGS += " -kernel inet_dist_use_interface {127,0,0,1}"


class Broker:
    def __init__(self) -> None:
        self.port, self.management_port, self.password = free_port(), free_port(), secrets.token_hex(16)
        self.url = f"amqp://lab:{self.password}@rabbitmq:{self.port}/%2F"

    def ask(self, method: str, path: str, body: object = None) -> Any:
        """Call the management API."""
        with requests.Session() as session:
            session.trust_env = False
            url = f"http://127.0.0.1:{self.management_port}/api/{path}"
            response = session.request(method, url, json=body, auth=("lab", self.password), timeout=10)
        response.raise_for_status()
        return response.json() if response.content else None

    def publish(self, payload: str) -> None:
        message = {"routing_key": QUEUE, "payload": payload, "payload_encoding": "string", "properties": {}}
        self.ask("POST", "exchanges/%2F/amq.default/publish", message)


@contextlib.contextmanager
def serve(home: Path, output: Path) -> Iterator[Broker]:
    # Debian's own wrapper, on the PATH, would switch user and use the system's folders.
    scripts = sorted(Path("/usr/lib/rabbitmq/lib").glob("*/sbin/rabbitmq-server"))
    if not scripts:
        raise ShopError("RabbitMQ is not installed. Run `apt-get install rabbitmq-server`.")
    broker, names_port = Broker(), free_port()
    home.mkdir()
    (home / "plugins").write_text("[rabbitmq_management].")
    (home / "inetrc").write_text("{lookup, [file]}.\n")
    (home / "rabbitmq.conf").write_text(
        f"listeners.tcp.1 = 127.0.0.1:{broker.port}\n"
        f"management.tcp.ip = 127.0.0.1\nmanagement.tcp.port = {broker.management_port}\n"
        f"default_user = lab\ndefault_pass = {broker.password}\ncluster_name = lab\n"
    )
    env = {
        "HOME": home,
        "ERL_EPMD_PORT": names_port,
        "ERL_INETRC": home / "inetrc",
        "RABBITMQ_NODENAME": NODE,
        "RABBITMQ_DIST_PORT": free_port(),
        "RABBITMQ_CONF_ENV_FILE": home / "none",
        "RABBITMQ_CONFIG_FILE": home / "rabbitmq.conf",
        "RABBITMQ_ENABLED_PLUGINS_FILE": home / "plugins",
        "RABBITMQ_MNESIA_BASE": home / "data",
        "RABBITMQ_LOG_BASE": home / "log",
        "RABBITMQ_LOGS": "-",
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": ERLANG_FLAGS,
    }
    options: dict[str, Any] = {"stop_signal": signal.SIGTERM, "cwd": home, "env": {k: str(v) for k, v in env.items()}}
    with contextlib.ExitStack() as stack:
        names = Process("epmd", ["epmd", "-address", "127.0.0.1", "-port", names_port], output, **options)
        stack.callback(names.stop)
        names.wait_for(names_port)
        server = Process("rabbitmq", [scripts[-1]], output, **options)
        stack.callback(server.stop)
        server.wait_for(broker.port)
        server.wait_for(broker.management_port)
        broker.ask("PUT", f"queues/%2F/{QUEUE}", {"durable": True})
        yield broker
