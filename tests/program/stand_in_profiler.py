"""Leaves the timeline that the manual expects of `python train.py`, nsys or rocprofv3."""

import gzip
import os
import sys
import time
from pathlib import Path

from support_profilers import Timeline, write_database
from support_timelines import Trace

name, *arguments = sys.argv[1:]
host, pid = os.uname().nodename, os.getpid()
if name.startswith("python"):
    trace = Trace(pid, baseTimeNanoseconds=time.time_ns())
    trace.module("Linear_0", 0, 900)
    trace.operator("aten::mm", 100, 800)
    trace.work("gemm", 1000, 200_000, trace.launch(200))
    with gzip.open("trace.json.gz", "wt") as file:
        file.write(trace.text())
elif name == "rocprofv3":
    booted_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    write_database(Path("app_results.db"), Timeline(booted_ns, 1, host, pid).rocpd_tables())
elif arguments[0] == "profile":
    write_database(Path("app.nsys-rep"), Timeline(time.time_ns(), 1, host, pid).nsys_tables())
else:
    os.link(arguments[-1], "app.sqlite")
time.sleep(0.3)
