ergtop(1) "@VERSION@"

# NAME

ergtop - show who is using the GPUs, and what that costs in energy

# SYNOPSIS

*ergtop* [_COMMAND_] [_OPTION_]...

@DERIVED@

# EXIT STATUS

ergtop exits with 0 when it is done, 1 after a failure, and 2 for wrong usage.
*run* exits as its command did.
That is 126 if the command cannot be run, 127 if it is not found, and 128 plus the number
of a signal that ended it. *compare --fail-above* exits with 3 if the energy is
surely above the limit, and with 1 if it cannot judge.

# ENVIRONMENT

*ERGTOP_SOURCES*
	The default of *--source*.

*ERGTOP_PRICE*, *ERGTOP_CARBON*, *ERGTOP_PUE*
	The defaults of *--price*, *--carbon* and *--pue*.

*ERGTOP_PROMETHEUS_TOKEN*
	The bearer token for *--prometheus*, unless *--token-file* is given.

*ERGTOP_DEMO*, *ERGTOP_ROOT*
	These act as *--demo* and *--root* in the plug-ins, and where ergtop stands in
	for another tool.

*ERGTOP_INTEL_GPU_TOP_VERSION*
	The version of intel_gpu_top whose output ergtop imitates, such as 1.27 for Frigate.

*ERGTOP_CUPTI*
	The libcupti that *run --kernels* uses, in place of the one that it finds.

*CUDA_INJECTION64_PATH*, *NVTX_INJECTION64_PATH*
	*run* sets these for its plug-ins. One that names another tool is left alone,
	with a message.

*NO_COLOR*
	Draws the live view without colour.

# FILES

_$XDG_CONFIG_HOME/ergtop/view.conf_
	The live view's settings, by default under _~/.config_.

_PREFIX/lib/ergtop_
	The plug-ins for Kokkos, NVTX and CUPTI, the simulator for *--demo*, and the
	programs that ergtop starts by itself.

_PREFIX/lib/ergtop/compat_
	Links named *intel_gpu_top*, *macmon* and *qmassa*. Put this folder on *PATH*
	to have ergtop stand in for those tools.

# NOTES

ergtop only observes, and needs no root. A value that cannot be read is left out,
and is never given as 0. *ergtop doctor* names the cause and the remedy.

Without *--force*, an output replaces only an empty file, or one that ergtop wrote
as the same kind of output. A recording is replaced only with *--force*, and an
input never is.

In all that is stored or exported, secrets in command lines are masked, and of
another user's process only the program's name is kept. *--command-lines* gives
them whole.

At the start, ergtop waits up to 90 s for a slow driver, and says so meanwhile.

# SEE ALSO

*libergtop*(3) describes the library. The manual is in _PREFIX/share/doc/ergtop_,
where _metrics.md_ defines every key, and _install.md_ tells what each permission exposes.
