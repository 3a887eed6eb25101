"""Sends a steady rate of requests, each on a new connection, and prints failures per second.

Arguments: address, port, rate, the start on the monotonic clock, and the number of seconds.
"""

import asyncio
import json
import sys
import time

TIMEOUT_SECONDS = 1


async def _fails(address: str, port: int, at: float) -> bool:
    await asyncio.sleep(at - time.monotonic())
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


async def _load(address: str, port: int, rate: int, start: float, duration: int) -> list[int]:
    requests = (_fails(address, port, start + i / rate) for i in range(rate * duration))
    failed = await asyncio.gather(*requests)
    return [sum(failed[second * rate : (second + 1) * rate]) for second in range(duration)]


if __name__ == "__main__":
    print(json.dumps(asyncio.run(_load(sys.argv[1], *map(json.loads, sys.argv[2:])))))
