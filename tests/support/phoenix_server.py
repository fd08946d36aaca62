"""`phoenix serve`, confined to loopback. The Python that has Phoenix installed runs this file."""

import sys


def refuse_other_hosts(event, args):
    if event == "socket.getaddrinfo":
        host = args[0]
    elif event in ("socket.connect", "socket.bind") and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    if host not in ("127.0.0.1", "::1", "localhost"):
        raise OSError(f"A test server may not reach {host}.")


async def stay_closed(self):
    """Phoenix opens its gRPC port on every interface, and has no setting against that."""


if __name__ == "__main__":
    sys.addaudithook(refuse_other_hosts)
    from phoenix.server.grpc_server import GrpcServer
    from phoenix.server.main import main

    GrpcServer.__aenter__ = stay_closed
    sys.argv[1:] = ["serve"]
    main()
