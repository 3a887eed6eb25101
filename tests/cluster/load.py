"""Sends a steady rate of requests, each on a new connection, and prints failures per second.

Arguments: address, port, rate, the start on the monotonic clock, and the number of seconds.
Senders that share the rate add their own pid file, and then those of all: the live ones take turns.
"""

import asyncio
import json
import os
import sys
import time

TIMEOUT_SECONDS = 1


def _has_turn(number: int, own: str, *senders: str) -> bool:
    live = list(filter(os.path.exists, senders))
    return own in live and live[number % len(live)] == own


async def _fails(address: str, port: int) -> bool:
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            reader, writer = await asyncio.open_connection(address, port)
            try:
                writer.write(b"GET / HTTP/1.0\r\n\r\n")
                return b" 200 " not in await reader.readline()
            finally:
                writer.close()
    except OSError:
        return True


async def _load(
    address: str, pid_files: list[str], port: int, rate: int, start: float, duration: int
) -> list[int]:
    async def request(number: int) -> bool:
        await asyncio.sleep(start + number / rate - time.monotonic())
        return (not pid_files or _has_turn(number, *pid_files)) and await _fails(address, port)

    failed = await asyncio.gather(*map(request, range(rate * duration)))
    return [sum(failed[second * rate : (second + 1) * rate]) for second in range(duration)]


if __name__ == "__main__":
    numbers = map(json.loads, sys.argv[2:6])
    print(json.dumps(asyncio.run(_load(sys.argv[1], sys.argv[6:], *numbers))))
