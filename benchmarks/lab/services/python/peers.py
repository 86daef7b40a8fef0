"""Finding other services. Importing this confines the process's name lookups to the lab's hosts file."""

import json
import os
import random
import socket
from pathlib import Path

_names = set(Path(os.environ["LAB_HOSTS"]).read_text().split())
_getaddrinfo = socket.getaddrinfo


def _resolve(host, *arguments, **options):
    if host not in _names:
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    return _getaddrinfo("127.0.0.1", *arguments, **options)


socket.getaddrinfo = _resolve


def url(service):
    """The URL of any one instance."""
    return "http://" + random.choice(json.loads(Path(os.environ["LAB_REGISTRY"]).read_text())[service])
