"""Serves an application, with a health route, until standard input closes."""

import logging
import os
import threading

import switches
import uvicorn


def run(app):
    logging.getLogger().addHandler(logging.StreamHandler())
    logging.getLogger().setLevel(logging.INFO)

    @app.get("/healthz")
    async def health():
        return "ok"

    # Idle connections are never closed, so that none is closed under a request.
    options = {"log_config": None, "access_log": False, "timeout_keep_alive": 86400, "timeout_graceful_shutdown": 5}
    server = uvicorn.Server(uvicorn.Config(app, host="127.0.0.1", port=int(os.environ["LAB_PORT"]), **options))
    thread = threading.Thread(target=server.run)
    thread.start()
    switches.read()
    server.should_exit = True
    thread.join()
