"""python -m bench [NAME…] runs the benchmarks behind docs/performance.md, each in a process of its own."""

import subprocess
import sys

ALL = """startup overhead between_tasks workload_automation staging sampling cooling cooling_model
dispatch large_store large_run memory long_lines import_log faults"""

failed = []
for name in sys.argv[1:] or ALL.split():
    print(f"\n== {name}", flush=True)
    if subprocess.call([sys.executable, "-m", f"bench.{name}"]):
        failed.append(name)
sys.exit(f"These did not finish: {', '.join(failed)}" if failed else 0)
