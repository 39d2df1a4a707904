"""What nvml.h calls each thing that nvml_abi.h declares."""

# A constant NV_X that is not listed here is NVML_X there.
CONSTANTS = {
    **{f"NV_{name}": f"NVML_ERROR_{name}" for name in """
        UNINITIALIZED INVALID_ARGUMENT NOT_SUPPORTED NO_PERMISSION NOT_FOUND INSUFFICIENT_SIZE
        DRIVER_NOT_LOADED TIMEOUT LIBRARY_NOT_FOUND FUNCTION_NOT_FOUND GPU_IS_LOST RESET_REQUIRED
        OPERATING_SYSTEM LIB_RM_VERSION_MISMATCH GPU_NOT_FOUND INSUFFICIENT_POWER IRQ_ISSUE
        UNKNOWN""".split()},
    "NV_NO_VALUE_32": "(unsigned)NVML_VALUE_NOT_AVAILABLE",
    "NV_NO_VALUE_64": "(unsigned long long)NVML_VALUE_NOT_AVAILABLE",
    "NV_TEXT_BYTES": "NVML_DEVICE_UUID_V2_BUFFER_SIZE",
    "NV_PSTATE_SLOWEST": "NVML_PSTATE_15",
    "NV_EVENT_TYPE_XID": "nvmlEventTypeXidCriticalError",
    "NV_REASON_GPU_IDLE": "nvmlClocksEventReasonGpuIdle",
    "NV_REASON_APPLICATION_CLOCKS": "nvmlClocksEventReasonApplicationsClocksSetting",
    "NV_REASON_SW_POWER_CAP": "nvmlClocksEventReasonSwPowerCap",
    "NV_REASON_HW_SLOWDOWN": "nvmlClocksThrottleReasonHwSlowdown",
    "NV_REASON_SYNC_BOOST": "nvmlClocksEventReasonSyncBoost",
    "NV_REASON_SW_THERMAL": "nvmlClocksEventReasonSwThermalSlowdown",
    "NV_REASON_HW_THERMAL": "nvmlClocksThrottleReasonHwThermalSlowdown",
    "NV_REASON_HW_POWER_BRAKE": "nvmlClocksThrottleReasonHwPowerBrakeSlowdown",
    "NV_REASON_DISPLAY_CLOCK": "nvmlClocksEventReasonDisplayClockSetting",
    "NV_GPM_VERSION": "NVML_GPM_METRICS_GET_VERSION",
    "NV_PROCESS_V1_BYTES": "sizeof(nvmlProcessInfo_v1_t)",
    # The withdrawn 32-byte entry lives on under this name.
    "NV_PROCESS_WIDEST_BYTES": "sizeof(nvmlProcessDetail_v1_t)",
}

# Names for which something other than one equality must hold.
CONDITIONS = {
    "NV_GPM_METRIC_ROOM": ["NV_GPM_METRIC_ROOM >= NVML_GPM_METRIC_MAX"],
    "NV_NVLINK_LIMIT": ["NV_NVLINK_LIMIT >= NVML_NVLINK_MAX_LINKS"],
    "NV_GPM_VERSION": ["NV_GPM_VERSION == NVML_GPM_SUPPORT_VERSION"],
    "NV_TEXT_BYTES": ["NV_TEXT_BYTES >= NVML_DEVICE_NAME_V2_BUFFER_SIZE",
                      "NV_TEXT_BYTES >= NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE",
                      "NV_TEXT_BYTES >= NVML_SYSTEM_NVML_VERSION_BUFFER_SIZE"],
    "NV_STRUCT_VERSION": [
        "NV_STRUCT_VERSION(struct nv_memory_v2, 2) == nvmlMemory_v2",
        "NV_STRUCT_VERSION(struct nv_temperature, 1) == nvmlTemperature_v1",
        "NV_STRUCT_VERSION(struct nv_margin, 1) == nvmlMarginTemperature_v1",
        "NV_STRUCT_VERSION(struct nv_fan_speed, 1) == nvmlFanSpeedInfo_v1",
        "NV_STRUCT_VERSION(struct nv_processes_utilization, 1) == nvmlProcessesUtilizationInfo_v1"],
}

HANDLES = {
    "nvml_device": "nvmlDevice_t",
    "nvml_event_set": "nvmlEventSet_t",
    "nvml_gpm_sample": "nvmlGpmSample_t",
}

# Function types, for the calls that do not return a result code.
FUNCTION_TYPES = {"nv_error_string_fn": "nvmlErrorString"}

# Each record's type, and its members as ours=theirs, or as one word where both agree.
RECORDS = {
    "struct nv_pci_info": ("nvmlPciInfo_t", """bus_id_legacy=busIdLegacy domain bus device
        pci_device_id=pciDeviceId pci_subsystem_id=pciSubSystemId bus_id=busId"""),
    "struct nv_utilization": ("nvmlUtilization_t", "gpu memory"),
    "struct nv_memory": ("nvmlMemory_t", "total free used"),
    "struct nv_memory_v2": ("nvmlMemory_v2_t", "version total reserved free used"),
    "struct nv_temperature": ("nvmlTemperature_t", "version sensor=sensorType celsius=temperature"),
    "struct nv_margin": ("nvmlMarginTemperature_t", "version celsius=marginTemperature"),
    "struct nv_fan_speed": ("nvmlFanSpeedInfo_t", "version fan rpm=speed"),
    "union nv_value": ("nvmlValue_t",
                       "real=dVal u32=uiVal u64=ullVal i64=sllVal i32=siVal u16=usVal"),
    "struct nv_field": ("nvmlFieldValue_t", """id=fieldId scope=scopeId time_us=timestamp
        latency_us=latencyUsec value_type=valueType result=nvmlReturn value"""),
    "struct nv_sample": ("nvmlSample_t", "time_us=timeStamp value=sampleValue"),
    "struct nv_process": ("nvmlProcessInfo_t", """pid memory_bytes=usedGpuMemory
        gpu_instance=gpuInstanceId compute_instance=computeInstanceId"""),
    "struct nv_process_utilization": ("nvmlProcessUtilizationSample_t", """pid time_us=timeStamp
        sm=smUtil memory=memUtil encoder=encUtil decoder=decUtil"""),
    "struct nv_process_utilization_v2": ("nvmlProcessUtilizationInfo_v1_t", """time_us=timeStamp pid
        sm=smUtil memory=memUtil encoder=encUtil decoder=decUtil jpeg=jpgUtil
        optical_flow=ofaUtil"""),
    "struct nv_processes_utilization": ("nvmlProcessesUtilizationInfo_t", """version
        count=processSamplesCount since_us=lastSeenTimeStamp entries=procUtilArray"""),
    "struct nv_accounting": ("nvmlAccountingStats_t", """gpu_percent=gpuUtilization
        memory_percent=memoryUtilization peak_memory_bytes=maxMemoryUsage run_time_ms=time
        start_us=startTime is_running=isRunning reserved"""),
    "struct nv_event": ("nvmlEventData_t", """device type=eventType data=eventData
        gpu_instance=gpuInstanceId compute_instance=computeInstanceId"""),
    "struct nv_gpm_support": ("nvmlGpmSupport_t", "version is_supported=isSupportedDevice"),
    "struct nv_gpm_metric": ("nvmlGpmMetric_t",
                             "id=metricId result=nvmlReturn value names=metricInfo"),
    "struct nv_gpm_metrics": ("nvmlGpmMetricsGet_t",
                              "version count=numMetrics earlier=sample1 later=sample2 metrics"),
}

# Ours ends in a longer array than theirs, on purpose.
ROOMY_MEMBERS = {("struct nv_gpm_metrics", "metrics")}
# An array of pointers here, and a structure of them there.
REGROUPED_MEMBERS = {("struct nv_gpm_metric", "names")}

# These take the first members of our record alone.
SHORTER_RECORDS = {"nvmlProcessInfo_v1_t": ("struct nv_process", "pid memory_bytes=usedGpuMemory")}

# Looked up and never called, so `void *` may stand for any pointer.
NEVER_CALLED = {"nvmlDeviceGetConfComputeMemSizeInfo", "nvmlDeviceGetRunningProcessDetailList"}
