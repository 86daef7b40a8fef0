"""One service process: SERVICE PORT REGISTRY DSN. It obeys `KIND SIZE` lines on standard input until that closes."""

import logging
import sys
import threading
from pathlib import Path

from flask import Flask
from waitress.server import create_server

from .routes import SERVICES
from .runtime import THREADS, Runtime
from .telemetry import instrument


def main(service: str, port: str, registry_file: str, dsn: str) -> None:
    app = Flask(service)
    instrument(app)
    runtime = Runtime(Path(registry_file), dsn)
    log = logging.getLogger(f"shop.{service}")
    SERVICES[service](app, runtime, log)

    server = create_server(app, host="127.0.0.1", port=int(port), threads=THREADS)
    threading.Thread(target=server.run, daemon=True).start()
    log.info("Listening on port %s", port)
    for line in sys.stdin:
        kind, size = line.split()
        runtime.bugs.set(kind, float(size))
    log.info("Shutting down")
    server.task_dispatcher.shutdown(cancel_pending=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
