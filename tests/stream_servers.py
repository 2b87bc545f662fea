"""Servers on loopback that play a part for each connection in turn."""

import re
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress

import numpy as np

RATE = 16_000


def pcm(samples, dtype="<i2"):
    return np.rint(samples * 32_767).astype(dtype).tobytes()


def wav_header(size=0xFFFFFFFF):
    format = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 1, RATE, 2 * RATE, 2, 16)
    riff = struct.pack("<I", min(size + 36, 0xFFFFFFFF))
    return b"RIFF" + riff + b"WAVE" + format + b"data" + struct.pack("<I", size)


@contextmanager
def serving(*parts):
    """Yields the host and port. A part takes the connection's handler. The last one repeats."""
    remaining = list(parts)

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with suppress(ConnectionError):
                (remaining.pop(0) if len(remaining) > 1 else remaining[0])(self)

        def request_head(self):
            lines = iter(lambda: self.rfile.readline().strip(), b"")
            return b"\n".join(lines).decode()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def answer(connection, status, body=b"", headers=""):
    connection.request_head()
    connection.wfile.write(f"HTTP/1.0 {status}\r\n{headers}\r\n".encode() + body)


def play_http(connection, samples):
    answer(connection, "200 OK", wav_header() + pcm(samples))


def play_rtsp(connection, samples):
    """As a camera does over TCP: RTP packets of 16-bit PCM, between the RTSP messages."""
    sdp = f"v=0\r\nm=audio 0 RTP/AVP 97\r\na=rtpmap:97 L16/{RATE}/1\r\na=control:audio\r\n"
    while head := connection.request_head():
        body, number = sdp * head.startswith("DESCRIBE"), re.search(r"CSeq: (\d+)", head)[1]
        connection.wfile.write(
            f"RTSP/1.0 200 OK\r\nCSeq: {number}\r\nSession: 1\r\nContent-Length: {len(body)}\r\n"
            f"Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n{body}".encode()
        )
        if head.startswith("PLAY"):
            for number, start in enumerate(range(0, len(samples), 640)):
                packet = struct.pack(">BBHII", 0x80, 97, number, start, 1)
                packet += pcm(samples[start : start + 640], ">i2")
                connection.wfile.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
            return
