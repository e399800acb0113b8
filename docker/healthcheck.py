"""The container's health check: exits with 0 if the server in it is ticking.

Given a path, such as /readyz, it asks for that page instead.
"""

import http.client
import os
import ssl
import sys

HOST = "127.0.0.1"


def health_status(connection: http.client.HTTPConnection, path: str) -> int:
    connection.request("GET", path)
    return connection.getresponse().status


def tls_connection(port: int) -> http.client.HTTPSConnection:
    """A connection that does not check the certificate, which is for the server's public name."""
    context = ssl.create_default_context()
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return http.client.HTTPSConnection(HOST, port, context=context)


def main(path: str = "/healthz") -> None:
    port = int(os.environ["TRUETICK_PORT"])
    try:
        status = health_status(http.client.HTTPConnection(HOST, port), path)
    except (OSError, http.client.HTTPException):  # A server that has TLS does not answer plain HTTP.
        status = health_status(tls_connection(port), path)
    if status != http.HTTPStatus.OK:
        raise SystemExit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
