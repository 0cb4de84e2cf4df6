"""Tries each kind of socket against the test's servers, and prints how each has fared.

Arguments: the ports of TCP on IPv4, TCP on IPv6 and UDP, and the path of a Unix socket.
"""

import ctypes
import os
import socket
import sys
from socket import AF_INET, AF_INET6, AF_UNIX, SOCK_DGRAM

TCP4, TCP6, UDP = map(int, sys.argv[1:4])
OUTSIDE = sys.argv[4]


def connect(family, address):
    with socket.socket(family) as stream:
        stream.connect(address)


def datagram(family, host):
    with socket.socket(family, SOCK_DGRAM) as sender:
        sender.settimeout(60)
        sender.sendto(b"sent", (host, UDP))
        assert sender.recvfrom(9)[1][:2] == (host, UDP)


def fast_open():
    socket.socket().sendto(b"sent", socket.MSG_FASTOPEN, ("127.0.0.1", TCP4))


def listen():
    server = socket.socket()
    server.bind(("127.0.0.1", 0))
    server.listen()


def listen_abstractly():
    server = socket.socket(AF_UNIX)
    server.bind("\0own" + OUTSIDE)
    server.listen()


def connect_late():
    sockets = [socket.socket() for _ in range(300)]
    sockets[0].connect(("127.0.0.1", TCP4))
    sockets[0].getpeername()


def trace_parent():
    seize = 0x4206
    if ctypes.CDLL(None).ptrace(seize, os.getppid(), None, None) < 0:
        raise OSError


def own_unix():
    server = socket.socket(AF_UNIX)
    server.bind("own.socket")
    server.listen()
    connect(AF_UNIX, "own.socket")
    server.accept()


def ring():
    if ctypes.CDLL(None).syscall(425, 1, ctypes.create_string_buffer(120)) < 0:
        raise OSError


def write_datagrams():
    """Neither call can report a refusal, so only the server can tell."""
    connected = socket.socket(AF_INET, SOCK_DGRAM)
    connected.connect(("127.0.0.1", UDP))
    connected.send(b"written")
    socket.socket(AF_INET, SOCK_DGRAM).sendmsg([b"stray"], [], 0, ("127.0.0.1", UDP))


ATTEMPTS = {
    "tcp": lambda: connect(AF_INET, ("127.0.0.1", TCP4)),
    "unspecified": lambda: connect(AF_INET, ("0.0.0.0", TCP4)),
    "mapped": lambda: connect(AF_INET6, ("::ffff:127.0.0.1", TCP4)),
    "ipv6": lambda: connect(AF_INET6, ("::1", TCP6)),
    "write": write_datagrams,
    "udp": lambda: datagram(AF_INET, "127.0.0.1"),
    "mapped-udp": lambda: datagram(AF_INET6, "::ffff:127.0.0.1"),
    "fast-open": fast_open,
    "late": connect_late,
    "listen": listen,
    "abstract-listen": listen_abstractly,
    "trace": trace_parent,
    "unix": lambda: connect(AF_UNIX, OUTSIDE),
    "linked-unix": lambda: connect(AF_UNIX, "linked.socket"),
    "abstract": lambda: connect(AF_UNIX, "\0" + OUTSIDE),
    "own-unix": own_unix,
    "unix-datagram": lambda: socket.socket(AF_UNIX, SOCK_DGRAM),
    "datagram-pair": lambda: socket.socketpair(AF_UNIX, SOCK_DGRAM),
    "icmp": lambda: socket.socket(AF_INET, SOCK_DGRAM, socket.IPPROTO_ICMP),
    "mptcp": lambda: socket.socket(AF_INET, socket.SOCK_STREAM, 262),
    "ring": ring,
}

worked = []
for name, attempt in ATTEMPTS.items():
    try:
        attempt()
        worked.append(name)
    except OSError:
        pass
print("worked:", *worked, "and no more")
