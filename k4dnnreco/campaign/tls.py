# SPDX-License-Identifier: Apache-2.0
"""Keeps the end of one TLS connection from breaking a farm's others.

From 3.13 on, Python can leave a socket's error in OpenSSL's queue, and then raises it for the next
socket that the thread reads (CPython issue 148594).
"""

import ssl
from contextlib import suppress
from typing import Any

_SPARE = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class _Socket(ssl.SSLSocket):
    def read(self, len: int = 1024, buffer: Any = None) -> Any:
        # ssl has no call that empties the queue, but does so on refusing a cipher.
        with suppress(ssl.SSLError):
            _SPARE.set_ciphers("none")
        return super().read(len, buffer)


def dask_setup(_server: object = None) -> None:
    """Under this name, Dask calls it in each worker that preloads this module."""
    ssl.SSLContext.sslsocket_class = _Socket
