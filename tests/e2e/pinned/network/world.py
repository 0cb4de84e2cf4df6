"""Runs a command in a small internet of its own, which must be a new network namespace.

It has a name server, a web server on port 80 and a proxy on 3128, and prints what each is asked.
"""

import fcntl
import http.server
import socket
import socketserver
import struct
import subprocess
import sys
import threading

PUBLIC, PRIVATE = "11.1.1.1", "10.0.3.7"
SET_ADDRESS = 0x8916
ZONE = {
    "www.example.com": [PUBLIC],
    "www.example.org": [PUBLIC],
    "inside.example.com": [PRIVATE],
    "db.corp.test": [PRIVATE],
    # Too many for a datagram, so the resolver asks again over TCP.
    "many.example.com": [PUBLIC] * 200,
}


def note(*words):
    sys.stdout.write(" ".join(words) + "\n")
    sys.stdout.flush()


def reply_to(query, room):
    end, labels = 12, []
    while query[end]:
        labels.append(query[end + 1 : end + 1 + query[end]].decode())
        end += 1 + query[end]
    name = ".".join(labels)
    note("looked up", name)
    addresses = ZONE.get(name, []) if query[end + 2] == 1 else []
    flags = 0x8180 if name in ZONE else 0x8183
    if 16 * len(addresses) > room:
        flags, addresses = flags | 0x200, []
    records = [struct.pack(">HHHIH", 0xC00C, 1, 1, 60, 4) + socket.inet_aton(it) for it in addresses]
    return query[:2] + struct.pack(">5H", flags, 1, len(records), 0, 0) + query[12 : end + 5] + b"".join(records)


class NamesOverUdp(socketserver.BaseRequestHandler):
    def handle(self):
        self.request[1].sendto(reply_to(self.request[0], 400), self.client_address)


class NamesOverTcp(socketserver.StreamRequestHandler):
    def handle(self):
        reply = reply_to(self.rfile.read(int.from_bytes(self.rfile.read(2))), 60000)
        self.wfile.write(len(reply).to_bytes(2) + reply)


class Web(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        note("served", self.headers["Host"], "on port", str(self.server.server_port))
        self.send_response(404 if self.path == "/state" else 200)
        self.end_headers()

    def do_CONNECT(self):
        """Like many a proxy, it takes only names. It then stands in for the server."""
        note("asked for", self.path, self.headers.get("Proxy-Authorization", ""))
        self.close_connection = self.path[0].isdigit()
        self.send_response(403 if self.close_connection else 200)
        self.end_headers()

    def log_message(self, *_):
        pass


with open("/proc/net/route") as routes:
    assert len(routes.readlines()) <= 1, "this network leads somewhere"

with socket.socket() as control:
    for index, address in enumerate([PUBLIC, PRIVATE]):
        request = struct.pack("16sHH4s16x", f"lo:{index}".encode(), socket.AF_INET, 0, socket.inet_aton(address))
        fcntl.ioctl(control, SET_ADDRESS, request)

for server in [
    socketserver.ThreadingUDPServer((PRIVATE, 53), NamesOverUdp),
    socketserver.ThreadingTCPServer((PRIVATE, 53), NamesOverTcp),
    http.server.ThreadingHTTPServer(("", 80), Web),
    http.server.ThreadingHTTPServer(("", 3128), Web),
]:
    threading.Thread(target=server.serve_forever, daemon=True).start()
sys.exit(subprocess.call(sys.argv[1:]))
