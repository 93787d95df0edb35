"""One live line on a terminal, and plain lines in a log."""

import fcntl
import os
import pty
import re
import signal
import struct
import termios

from support.kernels import BINDINGS
from support.targets import NEW

FUZZ = (
    *("fuzz", "--target", NEW, "--descriptions", BINDINGS, "--api", "planted.log1p_rounds_one_plus_x"),
    *("--dtype", "float32", "--max-elements", 64, "--seed", 1, "--jobs", 1, "--time", "10m"),
)
REDRAW = b"\r\x1b[K"
STATUS = r"\d+:\d\d +[\d,]+ calls"


def test_terminal_gets_one_line_redrawn_within_its_width(ulpfuzz):
    columns = 30
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    with ulpfuzz.start(*FUZZ, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        try:
            while shown.count(REDRAW) < 4 or b"found wrong" not in shown:
                shown += os.read(screen, 4096)
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()
            os.close(screen)
    before, *frames, _unfinished = shown.split(REDRAW)
    assert before == b""
    for frame in frames:
        *announcements, status = frame.decode().split("\r\n")
        assert all(line.startswith("found ") for line in announcements)
        assert re.match(STATUS, status)
        assert len(status) < columns


def test_log_gets_whole_plain_lines(ulpfuzz):
    with ulpfuzz.start(*FUZZ) as process:
        try:
            lines = [process.stderr.buffer.readline().decode()]
            while lines[-1].startswith("found "):
                lines.append(process.stderr.buffer.readline().decode())
        finally:
            process.kill()
    assert re.match(STATUS, lines[-1])
    assert all(line.endswith("\n") and line[:-1].isprintable() for line in lines)
