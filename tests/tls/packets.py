"""Seeing and altering the packets of a network namespace that the test has made."""

import mmap
import select
import socket
import struct
import threading
from collections import defaultdict

ETH_P_ALL, ETH_P_IP = 0x0003, 0x0800
SOL_PACKET, RX_RING, STATISTICS, VERSION, VNET_HEADER = 263, 5, 6, 10, 15
TPACKET_V3 = 2
SYN = 2


class Capture:
    """IPv4 on loopback. The kernel fills a ring, so a busy machine loses nothing."""

    BLOCK_BYTES, BLOCKS = 4 << 20, 12

    def __init__(self) -> None:
        self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
        self.socket.setsockopt(SOL_PACKET, VERSION, TPACKET_V3)
        shape = (self.BLOCK_BYTES, self.BLOCKS) * 2
        self.socket.setsockopt(SOL_PACKET, RX_RING, struct.pack("7I", *shape, 60000, 0, 0))
        self.ring = mmap.mmap(self.socket.fileno(), self.BLOCK_BYTES * self.BLOCKS)
        self.socket.bind(("lo", ETH_P_IP))

    def finish(self) -> list[bytes]:
        packets = []
        with self.socket, self.ring:
            for block in range(0, len(self.ring), self.BLOCK_BYTES):
                count, place = struct.unpack_from("2I", self.ring, block + 12)
                place += block
                for _ in range(count):
                    step, length, start = struct.unpack_from("I8xI10xH", self.ring, place)
                    packets.append(self.ring[place + start : place + start + length])
                    place += step
            seen, dropped, _ = struct.unpack(
                "3I", self.socket.getsockopt(SOL_PACKET, STATISTICS, 12)
            )
        assert (seen, dropped) == (len(packets), 0)
        return packets


def flows(packets: list[bytes]) -> list[bytes]:
    """What each end of each TCP connection sent, if anything."""
    starts: dict[bytes, int] = {}
    sent: dict[tuple[bytes, int], bytearray] = defaultdict(bytearray)
    for packet in packets:
        assert packet[9] == socket.IPPROTO_TCP
        segment = packet[4 * (packet[0] & 15) :]
        ports, sequence, header, flags = struct.unpack_from("!4sI4xBB", segment)
        if flags & SYN:
            starts[ports] = sequence + 1
        elif data := segment[4 * (header >> 4) :]:
            flow, offset = sent[ports, starts[ports]], (sequence - starts[ports]) % 2**32
            flow[:] = flow.ljust(offset, b"\0")
            flow[offset : offset + len(data)] = data
    return [bytes(flow) for flow in sent.values()]


def record_types(flow: bytes) -> list[int]:
    """As TLS would read it."""
    types, place = [], 0
    while place < len(flow):
        types.append(flow[place])
        place += 5 + int.from_bytes(flow[place + 3 : place + 5], "big")
    return types


class Cable:
    """Carries frames between two interfaces. The first of `altered_bytes` or more, if any,
    has one byte altered. Checksums are still to be made at this point, so TCP does not notice."""

    def __init__(self, names: list[str], altered_bytes: int | None = None) -> None:
        self.ends = [socket.socket(socket.AF_PACKET, socket.SOCK_RAW) for _ in names]
        for end, name in zip(self.ends, names, strict=True):
            end.setsockopt(SOL_PACKET, VNET_HEADER, 1)
            end.bind((name, ETH_P_ALL))
        self.altered_bytes = altered_bytes
        self.frames: list[bytes] = []
        self.plugged = True
        self.thread = threading.Thread(target=self.carry, daemon=True)
        self.thread.start()

    def carry(self) -> None:
        while self.plugged:
            for end in select.select(self.ends, [], [], 0.05)[0]:
                frame = bytearray(end.recv(1 << 17))
                if self.altered_bytes and len(frame) >= self.altered_bytes:
                    frame[self.altered_bytes // 2] ^= 1
                    self.altered_bytes = None
                self.frames.append(bytes(frame[10:]))
                self.ends[end is self.ends[0]].send(frame)

    def unplug(self) -> None:
        self.plugged = False
        self.thread.join()
        for end in self.ends:
            end.close()
