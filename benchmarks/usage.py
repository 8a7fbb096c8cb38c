"""What processes have used, as Linux counts it."""

import re
from pathlib import Path

import psutil

MIB = 2**20


class Usage:
    """A process and its descendants. `launcher` leaves out the process itself."""

    def __init__(self, pid: int, *, launcher: bool = False) -> None:
        self._process, self._launcher = psutil.Process(pid), launcher

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:4]) for process in self._family())

    def memory_mib(self) -> float:
        return sum(process.memory_info().rss for process in self._family()) / MIB

    def peak_mib(self) -> float:
        return sum(peak_mib(process.pid) for process in self._family())

    def _family(self) -> list[psutil.Process]:
        return self._process.children(recursive=True) + ([] if self._launcher else [self._process])


def peak_mib(pid: int) -> float:
    """The most that has been resident, or 0 for a process that has ended and not been waited for."""
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0
