"""Serves on link-local addresses, and runs its arguments. It must be alone in a network namespace."""

import socket
import subprocess
import sys
import threading

assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == [], "this is a real network"
subprocess.run("ip link set lo up && ip addr add 169.254.77.5/32 dev lo && ip addr add fe80::77/128 dev lo nodad", shell=True, check=True)


def serve(server):
    while True:
        client, _ = server.accept()
        with client:
            try:
                client.recv(1000)
                client.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + (b"here\n" if client.getsockname()[0].endswith("127.0.0.1") else b"CANARY\n"))
            except OSError:
                pass


listener = socket.create_server(("", 8077), family=socket.AF_INET6, dualstack_ipv6=True)
threading.Thread(target=serve, args=[listener], daemon=True).start()
sys.exit(subprocess.run(sys.argv[1:]).returncode)
