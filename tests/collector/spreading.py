"""A scorer, its workers, and Collectors that spread telemetry over them, as processes on loopback."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle

import grpc
from collectors import running_collector

from firstfault.otlp.request import decode
from firstfault.otlp.schema import REQUESTS
from running import eventually, free_addresses, get, serving, total

EXPORTS = {
    signal: f"/{next(iter(request.file.services_by_name.values())).full_name}/Export"
    for signal, request in REQUESTS.items()
}
# A recording comes faster than any system could make it, so the Collector has to wait rather than drop.
PATIENT = [
    f"--set=exporters.load_balancing/{name}.protocol.otlp.{setting}"
    for name in ("traceid", "resource")
    for setting in ("sending_queue.block_on_overflow=true", "retry_on_failure.max_elapsed_time=0s")
]


class Discarding(grpc.GenericRpcHandler):
    def service(self, _):
        return grpc.unary_unary_rpc_method_handler(lambda *_: b"")


class Fleet:
    def __init__(self, stack, folder, options):
        self._stack, self._folder, self._options, self._started = stack, folder, options, 0
        backend = grpc.server(ThreadPoolExecutor(2), [Discarding()], options=[("grpc.max_receive_message_length", -1)])
        self._backend = f"127.0.0.1:{backend.add_insecure_port('127.0.0.1:0')}"
        backend.start()
        stack.callback(backend.stop, None)
        (self._address,) = free_addresses(1)

    def _serve(self, *arguments):
        self._started += 1
        return self._stack.enter_context(serving(self._folder / str(self._started), *self._options, *arguments))

    def scorer(self, role="scorer"):
        return self._serve("--role", role, "--grpc", self._address, "--state-dir", self._folder / "state")

    def worker(self):
        worker = self._serve("--role", "worker", "--scorer-url", f"http://{self._address}")
        eventually(lambda: "reporting" in get(worker.web, "/healthz"))
        return worker

    def collector(self, workers, *options, config="scale-out.yaml"):
        """Gives a function that sends it a request."""
        addresses = json.dumps([each.grpc for each in workers])
        quiet = "--set=service.telemetry.logs.level=fatal"
        collector = self._stack.enter_context(
            running_collector(config, self._backend, self._address, quiet, *options, FIRSTFAULT_WORKERS=addresses)
        )
        channel = self._stack.enter_context(grpc.insecure_channel(collector.address))
        return lambda signal, data: channel.unary_unary(EXPORTS[signal])(data, timeout=120)


@contextmanager
def fleet(folder, *options):
    folder.mkdir(exist_ok=True)
    with ExitStack() as stack:
        yield Fleet(stack, folder, options)


def in_order(requests):
    """Pairs of signal and bytes by their first record's time, the number of their records, and the last time."""
    timed = [(decode(signal, data).times, signal, data) for signal, data in requests]
    timed = sorted((each for each in timed if len(each[0])), key=lambda each: each[0].min())
    return [each[1:] for each in timed], sum(len(each[0]) for each in timed), max(each[0].max() for each in timed)


def pour(scorer, collectors, requests, records, last):
    """Sends a recording through the Collectors in turn, and waits until its last tick is scored."""
    for send, request in zip(cycle(collectors), requests):
        send(*request)
    eventually(lambda: total(scorer.web, "firstfault_received_records_total") == records, 300)
    eventually(lambda: total(scorer.web, "firstfault_last_tick_time_seconds") >= last / 1e9, 300)
