"""What the name of a host says about who is there."""

from firstfault.conventions.instance import Instance

_PRIVATE = ("local", "internal", "localdomain", "lan", "consul", "docker")
"""Top-level names under which a system's own services are found."""


def is_loopback(host: str) -> bool:
    return host in ("localhost", "0.0.0.0", "::1", "[::1]") or host.startswith("127.")


def is_anonymous(host: str) -> bool:
    """A bare address changes with every pod, and says less than the kind of system behind it."""
    return host in ("", "localhost") or host.replace(".", "").isdigit() or ":" in host


def service_at(host: str) -> tuple[str, str]:
    """The local service that a host's name can mean, or '', and the namespace that it must then be in, or ''."""
    labels = host.removesuffix(".").split(".")
    if "svc" in labels[2:4]:  # A StatefulSet's pod has its own name before its service's.
        place = labels.index("svc", 2)
        return labels[place - 2], labels[place - 1]
    if len(labels) == 1 or labels[-1] in _PRIVATE:
        return labels[0], ""
    return (labels[0], labels[1]) if len(labels) == 2 else ("", "")


def is_at(host: str, instance: Instance) -> bool:
    """api and api.shop.svc are the service api, but api.cards.example is somebody else's."""
    service, namespace = service_at(host)
    unplaced = not instance.namespace and ".svc" in host
    return service == instance.service and (unplaced or namespace in ("", instance.namespace))
