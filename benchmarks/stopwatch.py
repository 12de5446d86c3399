"""Run a command, then print its wall-clock seconds and its peak memory in MB.

A process of its own because a child's peak starts at its parent's size, and this parent is small.
"""

import subprocess
import sys
import time


def main() -> None:
    start = time.perf_counter()
    status = subprocess.run(sys.argv[1:], check=False).returncode
    seconds, peak_mb = time.perf_counter() - start, float("nan")
    if sys.platform != "win32":
        import resource

        unit = 1 if sys.platform == "darwin" else 1024
        peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit / 2**20
    print(f"\n{seconds} {peak_mb}")
    sys.exit(status)


if __name__ == "__main__":
    main()
