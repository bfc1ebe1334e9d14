"""Refusing work that cannot fit in memory, before it starts."""

import sys
from pathlib import Path

from equiport.errors import TooLargeError

# Smaller needs are not worth the system calls.
_UNCHECKED_BYTES = 64 << 20
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def _available() -> int:
    """Return the bytes left under the machine's, the container's and the process's limits."""
    import psutil

    room = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        if (address_space := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room.append(address_space - used.vms)
        for path in map(Path, _CONTAINER_LIMITS):
            if path.exists() and (limit := path.read_text().strip()).isdecimal():
                room.append(int(limit) - used.rss)
    return max(int(min(room)), 0)


def require_memory(needed: int, purpose: str, mend: str) -> None:
    if needed > _UNCHECKED_BYTES and needed > (available := _available()):
        raise TooLargeError(
            f"{purpose} needs about {needed / 1e9:,.2f} GB of memory, "
            f"but {available / 1e9:,.2f} GB is available; {mend}"
        )
