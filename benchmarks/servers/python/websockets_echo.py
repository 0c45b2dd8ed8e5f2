"""A WebSocket echo server on websockets and uvloop."""

import argparse
import contextlib
import gc
import sys
import sysconfig
from typing import Any

import uvloop
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed


async def echo(client: ServerConnection) -> None:
    with contextlib.suppress(ConnectionClosed):
        async for message in client:
            await client.send(message)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", required=True)
    parser.add_argument("--port", required=True, type=int)
    parser.add_argument("--tuned", action="store_true", help="no compression or keep-alive task, and fewer collections")
    args = parser.parse_args()

    # Importing an extension that is not ready for it turns the GIL back on.
    if sys.version_info >= (3, 13) and sysconfig.get_config_var("Py_GIL_DISABLED") and sys._is_gil_enabled():
        sys.exit("this free-threaded build is running with the GIL")
    options: dict[str, Any] = {}
    if args.tuned:
        options = {"compression": None, "ping_interval": None, "backlog": 4096}
        gc.freeze()
        gc.set_threshold(100_000)
    async with serve(echo, args.host, args.port, **options) as server:
        await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main())
