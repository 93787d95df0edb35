"""Has the kernel refuse to run code from shared memory, as SELinux and vm.memfd_noexec can."""

import ctypes
import errno
import mmap
import struct

LOAD, JUMP_IF_EQUAL, JUMP_IF_SET, RETURN = 0x20, 0x15, 0x45, 0x06
MMAP, ALLOW, FAIL = 9, 0x7FFF0000, 0x00050000
PR_SET_NO_NEW_PRIVS, PR_SET_SECCOMP, FILTER = 38, 22, 2
STEPS = [
    (LOAD, 0, 0, 0),
    (JUMP_IF_EQUAL, 0, 5, MMAP),
    (LOAD, 0, 0, 32),
    (JUMP_IF_SET, 0, 3, mmap.PROT_EXEC),
    (LOAD, 0, 0, 40),
    (JUMP_IF_SET, 0, 1, mmap.MAP_SHARED),
    (RETURN, 0, 0, FAIL | errno.EACCES),
    (RETURN, 0, 0, ALLOW),
]


def forbid():
    steps = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in STEPS))
    libc = ctypes.CDLL(None)
    assert libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
    assert libc.prctl(PR_SET_SECCOMP, FILTER, struct.pack("HP", len(STEPS), ctypes.addressof(steps))) == 0
