"""A WebSocket relay on FastAPI, for uvicorn. It dials $BACKEND for each client."""

import asyncio
import gc
import os
from typing import Any

from fastapi import FastAPI, WebSocket
from websockets.asyncio.client import ClientConnection, connect

BACKEND = os.environ["BACKEND"]
TUNED = "TUNED" in os.environ
OPTIONS: dict[str, Any] = {"compression": None, "ping_interval": None} if TUNED else {}

app = FastAPI()


async def to_backend(client: WebSocket, backend: ClientConnection) -> None:
    while (event := await client.receive())["type"] == "websocket.receive":
        text = event.get("text")
        await backend.send(event["bytes"] if text is None else text)


async def to_client(client: WebSocket, backend: ClientConnection) -> None:
    async for message in backend:
        if isinstance(message, str):
            await client.send_text(message)
        else:
            await client.send_bytes(message)


@app.websocket("/")
async def relay(client: WebSocket) -> None:
    async with connect(BACKEND, **OPTIONS) as backend:
        await client.accept()
        pumps = [asyncio.create_task(pump(client, backend)) for pump in (to_backend, to_client)]
        await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        for task in pumps:
            task.cancel()
        await asyncio.gather(*pumps, return_exceptions=True)


if TUNED:
    gc.freeze()
    gc.set_threshold(100_000)
