"""Ctrl-C, which must end a command within two seconds and with one line, whatever it is doing."""

import os
import signal
import socket
import threading
import time
from typing import NoReturn

STATUS = 130
_TIDYING = 1.0  # seconds to remove scratch files; every output is safe from a kill after that

_pressed, _leaving = threading.Event(), threading.Lock()
_stderr = 2


def watch_for_ctrl_c() -> None:
    """Python runs handlers only between calls, and one call may last minutes, so a thread ends the process."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        return
    global _stderr
    _stderr = os.dup(2)
    ear, mouth = socket.socketpair()
    mouth.setblocking(False)
    signal.set_wakeup_fd(mouth.detach())
    signal.signal(signal.SIGINT, _interrupt)

    def watch() -> None:
        while ear.recv(1)[0] != signal.SIGINT:
            pass
        _pressed.set()
        time.sleep(_TIDYING)
        leave(STATUS)

    threading.Thread(target=watch, daemon=True).start()


def was_pressed() -> bool:
    """If so, any error is its doing: a library may wrap the interrupt in one of its own."""
    return _pressed.is_set()


def leave(status: int) -> NoReturn:
    """Without the time that Python would spend sweeping and unloading torch's objects."""
    _leaving.acquire()
    if status == STATUS:
        cursor = "\x1b[?25h\n" if os.isatty(_stderr) else ""  # which a progress bar hides
        os.write(_stderr, f"{cursor}geoformer: stopped\n".encode())
    os._exit(status)


def _interrupt(*_: object) -> None:
    _pressed.set()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # libraries complain of whatever was cut short
    raise KeyboardInterrupt
