"""An auction server on selectors. It keeps lots in memory only, and checks no token."""

import argparse
import contextlib
import gc
import selectors
import socket
import struct
import time
from collections import defaultdict
from dataclasses import dataclass, field

HELLO, BID, WATCH = 0x01, 0x02, 0x03
WELCOME, RESULT, SNAPSHOT = 0x81, 0x82, 0x83
LEADING, OUTBID, TOO_LOW, NOT_HIGHER = 1, 2, 4, 5
VERSION, OPEN, STEP = 1, 1, 100

HEADER = struct.Struct(">BBI")
BID_FIELDS = struct.Struct(">IBqB")
RESULT_FIELDS = struct.Struct(">IBBQqIqB")
LOT_FIELDS = struct.Struct(">QBBqqqIIqqB")


@dataclass(slots=True)
class Lot:
    bids: int = 0
    price: int = 1000 - STEP
    leader: int = 0
    maximum: int = 0

    def take(self, paddle: int, amount: int) -> int:
        result = LEADING
        if paddle == self.leader:
            if amount <= self.maximum:
                return NOT_HIGHER
            self.maximum = amount
        elif amount < self.price + STEP:
            return TOO_LOW
        elif amount <= self.maximum:
            result, self.price = OUTBID, min(self.maximum, amount + STEP)
        else:
            self.price = min(amount, max(self.maximum, self.price) + STEP)
            self.leader, self.maximum = paddle, amount
        self.bids += 1
        return result

    def encode(self, name: bytes) -> bytes:
        money = (self.price, self.price + STEP, 0)
        return LOT_FIELDS.pack(self.bids, OPEN, 0, *money, self.bids, self.leader, 0, 0, len(name)) + name


@dataclass(slots=True)
class Bidder:
    connection: socket.socket
    paddle: int
    unread: bytearray = field(default_factory=bytearray)
    unsent: bytearray = field(default_factory=bytearray)

    def queue(self, kind: int, payload: bytes) -> None:
        self.unsent += HEADER.pack(VERSION, kind, len(payload)) + payload


class Server:
    def __init__(self, listener: socket.socket) -> None:
        self.listener = listener
        self.lots: defaultdict[bytes, Lot] = defaultdict(Lot)
        self.paddles = 0
        self.selector = selectors.DefaultSelector()
        listener.setblocking(False)
        self.selector.register(listener, selectors.EVENT_READ)

    def run(self) -> None:
        while True:
            for key, events in self.selector.select():
                if key.data is None:
                    self.accept()
                    continue
                try:
                    self.serve(key.data, events)
                except (ConnectionError, EOFError):
                    self.selector.unregister(key.fileobj)
                    key.data.connection.close()

    def accept(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while True:
                connection, _ = self.listener.accept()
                connection.setblocking(False)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.paddles += 1
                self.selector.register(connection, selectors.EVENT_READ, Bidder(connection, self.paddles))

    def serve(self, bidder: Bidder, events: int) -> None:
        if events & selectors.EVENT_READ:
            self.read(bidder)
        if bidder.unsent:
            with contextlib.suppress(BlockingIOError):
                del bidder.unsent[: bidder.connection.send(bidder.unsent)]
        wanted = selectors.EVENT_WRITE if bidder.unsent else selectors.EVENT_READ
        if wanted != events:
            self.selector.modify(bidder.connection, wanted, bidder)

    def read(self, bidder: Bidder) -> None:
        data = bidder.connection.recv(16384)
        if not data:
            raise EOFError
        unread = bidder.unread
        unread += data
        while len(unread) >= HEADER.size:
            _, kind, length = HEADER.unpack_from(unread)
            end = HEADER.size + length
            if len(unread) < end:
                return
            self.answer(bidder, kind, bytes(unread[HEADER.size : end]))
            del unread[:end]

    def answer(self, bidder: Bidder, kind: int, payload: bytes) -> None:
        if kind == BID:
            tag, _, amount, length = BID_FIELDS.unpack_from(payload)
            name = payload[BID_FIELDS.size : BID_FIELDS.size + length]
            lot = self.lots[name]
            result = lot.take(bidder.paddle, amount)
            leads = lot.leader == bidder.paddle
            own = (bidder.paddle, lot.maximum if leads else 0, leads)
            bidder.queue(RESULT, RESULT_FIELDS.pack(tag, result, 0, lot.bids, lot.price, *own) + lot.encode(name))
            return
        tag_and_time = payload[:4] + struct.pack(">q", time.time_ns() // 1_000_000)
        if kind == HELLO:
            bidder.queue(WELCOME, tag_and_time + struct.pack(">qH", 0, 0))
        elif kind == WATCH:
            name = payload[5:]
            bidder.queue(SNAPSHOT, tag_and_time + self.lots[name].encode(name) + struct.pack(">qqBH", 1000, 0, 0, 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", required=True)
    parser.add_argument("--port", required=True, type=int)
    parser.add_argument("--tuned", action="store_true", help="a long listen queue, and no collections")
    args = parser.parse_args()
    if args.tuned:
        gc.disable()
    Server(socket.create_server((args.host, args.port), backlog=4096 if args.tuned else None)).run()


if __name__ == "__main__":
    main()
