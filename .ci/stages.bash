#!/bin/bash
# How .ci/run runs stages beside each other. A stage's output is printed whole when it ends.

logs=$(mktemp -d)
: >"$logs/stages"

# If the run is cut short, what it was doing is the most useful thing to see.
print_unfinished() {
    for log in "$logs"/*.log; do
        [ ! -f "$log" ] || { cat "$log" && echo "This stage did not finish."; }
    done
    rm -rf "$logs"
}
trap print_unfinished EXIT

# stage NAME COMMAND...
stage() {
    local name=$1 outcome=passed real_s user_s system_s TIMEFORMAT='%0R %0U %0S'
    local log=$logs/$BASHPID.log timing=$logs/$BASHPID.timing start_s=$SECONDS
    shift
    printf '\n==== %s\n' "$name" >"$log"
    # In a subshell, the time of a background job that ends meanwhile is not counted.
    (time "$@" >>"$log" 2>&1 </dev/null) 2>"$timing" || outcome=FAILED
    read -r real_s user_s system_s < <(tail -n 1 "$timing")
    printf '%-32s %s from %4d s for %4d s, %4d s of CPU\n' "$name" "$outcome" "$start_s" "$real_s" \
        $((user_s + system_s)) | tee -a "$logs/stages" >>"$log"
    flock "$logs/stages" cat "$log"
    rm "$log"
}

# start_lane COMMAND...: runs it in the background. There bash would have it ignore SIGINT and
# SIGQUIT, and the tests of signals would inherit that.
start_lane() {
    (
        trap - INT QUIT
        trap '[ $? = 0 ] || echo "$* FAILED between its stages" >>"$logs/stages"' EXIT
        "$@"
    ) &
}

# side_stage NAME COMMAND...: starts a stage as soon as fewer of its lane's are running than cores.
side_stage() {
    while [ "$(jobs -pr | wc -l)" -ge "$(getconf _NPROCESSORS_ONLN)" ]; do
        wait -n || true
    done
    start_lane stage "$@"
}

summarise() {
    printf '\n==== Stages\n'
    cat "$logs/stages"
    awk -v real_s=$SECONDS '{ cpu_s += $(NF - 3) }
        END { printf "%-51s for %4d s, %4d s of CPU\n", "all", real_s, cpu_s }' "$logs/stages"
    if grep -q FAILED "$logs/stages" || compgen -G "$logs/*.log" >/dev/null; then
        exit 1
    fi
    printf '\nEvery stage passed.\n'
}
