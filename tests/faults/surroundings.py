"""A disk that fills and a file server that drops connections."""

import socket
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import ThreadingHTTPServer
from itertools import count

from RangeHTTPServer import RangeRequestHandler


@contextmanager
def small_disk(folder):
    """Yields a function that leaves so many bytes free in `folder`; or None, where this user may not mount a disk."""
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m", "none", folder], capture_output=True).returncode:
        yield None
        return

    def leave_free(size):
        used = sum(path.stat().st_blocks * 512 for path in folder.rglob("*"))
        subprocess.run(["mount", "-o", f"remount,size={max(used + size, 1)}", folder], check=True)

    try:
        yield leave_free
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


class _Handler(RangeRequestHandler):
    def handle_one_request(self):
        self.is_dropped = next(self.server.numbers) in self.server.dropped
        super().handle_one_request()

    def send_head(self):
        return None if self.is_dropped and not self.server.is_midway else super().send_head()

    def copyfile(self, source, output):
        if not self.is_dropped:
            return super().copyfile(source, output)
        first, last = self.range or (0, None)
        body = source.read()[first : None if last is None else last + 1]
        output.write(body[: len(body) // 2])
        self.connection.shutdown(socket.SHUT_RDWR)

    def log_message(self, *_):
        pass


class FileServer(ThreadingHTTPServer):
    """Serves `folder` on loopback, at `url`."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), partial(_Handler, directory=folder))
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.drop(())
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def drop(self, numbers, is_midway=False):
        """The requests with these numbers from now on get half of their answer, or none."""
        self.numbers, self.dropped, self.is_midway = count(), numbers, is_midway

    def handle_error(self, *_):
        """Clients are killed, too."""
