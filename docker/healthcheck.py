"""The container's health check: exits 0 if the server in it is ticking."""

import http.client
import os
import ssl

port = int(os.environ["TRUETICK_PORT"])


def ask(connection: http.client.HTTPConnection) -> int:
    connection.request("GET", "/healthz")
    return connection.getresponse().status


try:
    status = ask(http.client.HTTPConnection("127.0.0.1", port))
except (OSError, http.client.HTTPException):  # It has TLS, with a certificate for another name than this.
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    status = ask(http.client.HTTPSConnection("127.0.0.1", port, context=context))
raise SystemExit(status != 200)
