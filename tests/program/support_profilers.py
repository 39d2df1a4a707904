"""One small timeline, written as Nsight Systems and rocprofv3 would write it."""

import contextlib
import json
import sqlite3

MS = 1_000_000
PID = 4242
GEMM = "void gemm<float, 4>(float const*, int)"
# Start and end in ms, and the name. Calls at 1, 2 and 3 ms launch these kernels; the last has none.
KERNELS = [(10, 14, GEMM), (14, 15, "relu"), (20, 26, GEMM), (30, 32, "relu")]
COPY = (40, 45)
RANGES = [(0.5, 9, "step"), (0.8, 1.5, "aten::mm, seq = 7, op_id = 1"),
          (2.8, 3.5, "aten::mm, seq = 8, op_id = 2")]
# Calls and milliseconds, by path.
ROWS = {("step",): (1, 11), ("step", "aten::mm"): (2, 10), ("step", "aten::mm", GEMM): (2, 10),
        ("step", "relu"): (1, 1), ("relu",): (1, 2), ("Memcpy HtoD",): (1, 5)}
LOCATION_ID = 0x0300


class Timeline:
    """`zero_ns` is the time of its start, by the profiler's clock. `stretch` slows it down."""

    def __init__(self, zero_ns, stretch=1, host="node7", pid=PID):
        self.zero_ns, self.stretch, self.host, self.pid = zero_ns, stretch, host, pid

    def ns(self, time_ms):
        return self.zero_ns + round(time_ms * MS * self.stretch)

    def kernels(self):
        return [(self.ns(start), self.ns(end), number, name)
                for number, (start, end, name) in enumerate(KERNELS, 1)]

    def calls(self):
        return [(self.ns(number), self.ns(number + 0.1), number) for number in (1, 2, 3)]

    def ranges(self):
        return [(self.ns(start), self.ns(end), number, name)
                for number, (start, end, name) in enumerate(RANGES, 100)]

    def nsys_tables(self):
        process = 1 << 48 | self.pid << 24
        work = "start, end, globalPid, deviceId, streamId, correlationId"
        zero = self.zero_ns
        return {
            "StringIds(id, value)": [(1, GEMM), (2, "relu"), (3, "step")],
            f"CUPTI_ACTIVITY_KIND_KERNEL({work}, demangledName)":
                [(start - zero, end - zero, process, 0, 7, number, 1 + (name == "relu"))
                 for start, end, number, name in self.kernels()],
            f"CUPTI_ACTIVITY_KIND_MEMCPY({work}, copyKind)":
                [(*(self.ns(time) - zero for time in COPY), process, 0, 7, 9, 1)],
            # Another process has calls with the same numbers.
            "CUPTI_ACTIVITY_KIND_RUNTIME(start, globalTid, correlationId)":
                [(start - zero, process | 5, number) for start, _, number in self.calls()]
                + [(MS, process + (1 << 24) | 5, 4)],
            "NVTX_EVENTS(start, end, eventType, globalTid, endGlobalTid, text, textId)":
                [(start - zero, end - zero, 59, process | 5, None,
                  *((None, 3) if name == "step" else (name, None)))
                 for start, end, _, name in self.ranges()]
                + [(0, None, 34, process | 5, None, "an instant", None)],
            "TARGET_INFO_SESSION_START_TIME(utcEpochNs)": [(zero,)],
            "TARGET_INFO_SYSTEM_ENV(name, value)": [("Hostname", self.host)],
            "TARGET_INFO_GPU(id, busLocation)": [(0, "0000:0A:00.0"), (1, "0000:03:00.0")],
            "TARGET_INFO_CUDA_DEVICE(pid, cudaId, gpuId)": [(self.pid, 0, 1)]}

    def rocpd_tables(self):
        """Those whose names lack "rocpd" are views in a real file."""
        pid = self.pid
        return {
            "rocpd_kernel_dispatch(id)": [],
            "rocpd_info_node(hostname)": [(self.host,)],
            "rocpd_info_process(guid, pid)": [("a", pid)],
            "rocpd_info_agent(guid, type, type_index, extdata)":
                [("a", "CPU", 1, '{"domain": 0, "location_id": 0}'),
                 ("a", "GPU", 1, json.dumps({"domain": 0, "location_id": LOCATION_ID}))],
            "kernels(start, end, stack_id, name, pid, agent_type_index, stream_id)":
                [(*kernel, pid, 1, 0) for kernel in self.kernels()],
            "memory_copies(start, end, pid, stream_id, stack_id, src_agent_type, "
            "src_agent_type_index, dst_agent_type, dst_agent_type_index)":
                [(*map(self.ns, COPY), pid, 0, 9, "CPU", 0, "GPU", 1)],
            "regions(start, end, stack_id, pid, tid, category, name, extdata)":
                [(*call, pid, 5, "HIP_RUNTIME_API_EXT", "hipLaunchKernel", "{}")
                 for call in self.calls()]
                + [(start, end, number, pid, 5, "MARKER_CORE_RANGE_API", "roctxThreadRangeA",
                    json.dumps({"message": name})) for start, end, number, name in self.ranges()]}

    def rocprof_json(self):
        def record(start, end, number, **more):
            return {"thread_id": 5, "correlation_id": {"internal": number, "external": 0},
                    "start_timestamp": start, "end_timestamp": end, **more}

        cpu, gpu = {"handle": 71}, {"handle": 72}
        return json.dumps({"rocprofiler-sdk-tool": [{
            "metadata": {"node": {"hostname": self.host}, "pid": self.pid},
            "agents": [{"id": cpu, "type": 1, "location_id": 0, "domain": 0},
                       {"id": gpu, "type": 2, "location_id": LOCATION_ID, "domain": 0,
                        "io_links": [{"type": 11}]}],
            "buffer_records": {
                "kernel_dispatch": [
                    record(start, end, number, dispatch_info={
                        "agent_id": gpu, "queue_id": {"handle": 1}, "kernel_id": len(name)})
                    for start, end, number, name in self.kernels()],
                "hip_api": [record(*call) for call in self.calls()],
                "marker_api": [record(*each[:3]) for each in self.ranges()],
                "memory_copy": [record(*map(self.ns, COPY), 9, src_agent_id=cpu,
                                       dst_agent_id=gpu)]},
            "strings": {"marker_api": [{"key": number, "value": name}
                                       for _, _, number, name in self.ranges()]},
            "kernel_symbols": [{"kernel_id": len(name), "formatted_kernel_name": name}
                               for name in (GEMM, "relu")]}]})

    def rocprof_csv(self):
        return ('"Kind","Agent_Id","Queue_Id","Kernel_Name","Correlation_Id","Start_Timestamp",'
                '"End_Timestamp","Grid_Size_X"\n'
                + "".join(f'"KERNEL_DISPATCH","Agent 3",1,"{name}",{number},{start},{end},256\n'
                          for start, end, number, name in self.kernels()))


AGENTS_CSV = ('"Node_Id","Logical_Node_Id","Agent_Type","Location_Id","Domain"\n0,0,"CPU",0,0\n'
              f'2,2,"GPU",2560,0\n3,3,"GPU",{LOCATION_ID},0\n')


def write_database(path, tables):
    path.unlink(missing_ok=True)
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.executescript("PRAGMA page_size = 512; PRAGMA synchronous = OFF")
        for table, rows in tables.items():
            database.execute(f"CREATE TABLE {table}")
            for row in rows:
                database.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row)
    return path
