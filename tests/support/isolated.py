"""Runs a server in a network namespace of its own, where it can neither be reached nor reach out.

    python isolated.py PORT COMMAND...

Only 127.0.0.1:PORT is relayed in. Everything runs in a new process group, whose id is this process's.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress

SIOCSIFFLAGS, IFF_UP = 0x8914, 1
WAYS_IN = [["unshare", "--map-root-user", "--net"], ["unshare", "--net"]]


def enter(port, command):
    """A socket stays in the namespace where it was made, so the one that listens is opened first and inherited."""
    unshare = next((way for way in WAYS_IN if subprocess.run([*way, "true"]).returncode == 0), None)
    if not unshare:
        sys.exit("This suite needs a network namespace: run it as root, or allow unprivileged user namespaces.")
    os.setsid()
    listener = socket.create_server(("127.0.0.1", int(port)))
    listener.set_inheritable(True)
    os.execvp("unshare", [*unshare, sys.executable, "-P", __file__, "--inside", str(listener.fileno()), *command])


def serve(descriptor, command):
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    in_background(accept, socket.socket(fileno=int(descriptor)))
    sys.exit(subprocess.call(command))


def accept(listener):
    while True:
        in_background(relay, listener.accept()[0])


def relay(outer):
    with outer, suppress(OSError), socket.create_connection(outer.getsockname()) as inner:
        upstream = in_background(copy, outer, inner)
        copy(inner, outer)
        upstream.join()


def copy(source, target):
    with suppress(OSError):
        while data := source.recv(2**16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def in_background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


if __name__ == "__main__":
    if sys.argv[1] == "--inside":
        serve(sys.argv[2], sys.argv[3:])
    else:
        enter(sys.argv[1], sys.argv[2:])
