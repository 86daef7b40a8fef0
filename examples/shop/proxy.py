"""The TCP proxy in front of one instance: PORT TARGET_PORT. Each line on standard input sets its round-trip delay."""

import asyncio
import contextlib
import sys
import time


class Link:
    def __init__(self, target: int) -> None:
        self.target = target
        self.round_trip = 0.0

    async def connect(self, from_caller: asyncio.StreamReader, to_caller: asyncio.StreamWriter) -> None:
        # Python 3.11 prints a traceback for each handler that is cancelled at exit.
        with contextlib.closing(to_caller), contextlib.suppress(OSError, asyncio.CancelledError):
            from_callee, to_callee = await asyncio.open_connection("127.0.0.1", self.target)
            await asyncio.gather(self._carry(from_caller, to_callee), self._carry(from_callee, to_caller))

    async def _carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # Chunks are stamped on arrival, so one that follows another closely is not delayed twice.
        in_flight: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

        async def receive() -> None:
            with contextlib.suppress(OSError):
                while chunk := await reader.read(65536):
                    in_flight.put_nowait((time.monotonic() + self.round_trip / 2, chunk))
            in_flight.put_nowait((0.0, b""))

        async def deliver() -> None:
            with contextlib.closing(writer):
                while True:
                    due, chunk = await in_flight.get()
                    if not chunk:
                        return
                    await asyncio.sleep(due - time.monotonic())
                    writer.write(chunk)

        await asyncio.gather(receive(), deliver())


async def main(port: int, target: int) -> None:
    link = Link(target)
    server = await asyncio.start_server(link.connect, "127.0.0.1", port)
    while line := await asyncio.to_thread(sys.stdin.readline):
        link.round_trip = float(line)
    server.close()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), int(sys.argv[2])))
