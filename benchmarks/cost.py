"""Run a command, with its output on standard error, and print its cost as JSON.

A small process of its own, because a child's peak memory starts at that of its parent.
"""

import json
import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    started = time.monotonic()
    status = subprocess.run(sys.argv[1:], stdout=sys.stderr).returncode
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    cost = {
        "minutes": (time.monotonic() - started) / 60,
        "cpu_minutes": (usage.ru_utime + usage.ru_stime) / 60,
        "peak_gb": usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20),
    }
    print(json.dumps(cost))
    sys.exit(status != 0)
