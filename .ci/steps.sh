# shellcheck shell=bash
# How `.ci/run` runs its commands. Each has a time limit, the first to fail ends them all, and a
# table of their seconds comes last.

STEP_LIMIT=${STEP_LIMIT:-900}
# What runs meanwhile may get no processor for most of the run.
MEANWHILE_LIMIT=$((STEP_LIMIT * 2))

# Command number N leaves its output in N.log if it runs meanwhile, and then N.time and N.status.
records=$(mktemp -d)
commands=() sessions=() start_times=()

# Runs in a session of its own. Arguments: RECORD LIMIT COMMAND...
supervise() {
    local record=$1 limit=$2 status=0 TIMEFORMAT='%0R %0U %0S'
    { time timeout --verbose --kill-after=10 "$limit" "${@:3}" 2>&3 3>&- || status=$?; } 3>&2 2>"$record.time"
    echo "$status" >"$record.status"
}

# Linux may share the processors among sessions first, and only then among their processes. A
# browser has a session of its own, so the priority of a process alone would not yield to it.
yield_to_others() {
    [[ ! -w /proc/self/autogroup ]] || echo 19 >/proc/self/autogroup || echo "The session keeps its priority."
    chrt --idle --pid 0 $$ || echo "The process keeps its priority."
}

# launch SCRIPT LIMIT COMMAND...
launch() {
    setsid bash -c "$(declare -f supervise yield_to_others); $1" - "$records/${#commands[@]}" "${@:2}" &
    commands+=("${*:3}") sessions+=($!) start_times+=("$SECONDS")
}

# step COMMAND...: runs it, and waits for it.
step() {
    printf '\n== [%d s] %s\n' "$SECONDS" "$*"
    launch 'supervise "$@"' "$STEP_LIMIT" "$@"
    wait_for $((${#commands[@]} - 1))
}

# meanwhile COMMAND...: starts it at the lowest priority.
meanwhile() {
    launch 'yield_to_others; supervise "$@"' "$MEANWHILE_LIMIT" "$@" &>"$records/${#commands[@]}.log"
    # Except for root, Linux takes only ten changes of a session's priority in a second.
    sleep 0.2
}

# await COMMAND...: waits for one that runs meanwhile, and shows its output.
await() {
    local number
    for number in "${!commands[@]}"; do
        [[ ${commands[number]} == "$*" ]] || continue
        printf '\n== [%d s] waiting for %s\n' "$SECONDS" "$*"
        wait_for "$number"
        cat "$records/$number.log"
        rm "$records/$number.log"
        return
    done
    echo "never started: $*" >&2
    exit 2
}

await_all() {
    local number
    for number in "${!commands[@]}"; do
        [[ ! -e $records/$number.log ]] || await "${commands[number]}"
    done
}

# wait_for NUMBER: ends the run if that command or any other fails first.
wait_for() {
    while kill -0 "${sessions[$1]}" 2>/dev/null; do
        end_if_any_failed
        sleep 0.25
    done
    # It was killed before it could say how it ended.
    [[ -s $records/$1.status ]] || echo lost >"$records/$1.status"
    end_if_any_failed
}

end_if_any_failed() {
    local number status
    for number in "${!commands[@]}"; do
        [[ -s $records/$number.status ]] || continue
        read -r status <"$records/$number.status"
        if [[ $status != 0 ]]; then
            failed=$number
            exit 1
        fi
    done
}

finish() {
    local number seconds user system
    for number in "${!commands[@]}"; do
        # A session whose command has passed is long gone, and its id may be another's by now.
        [[ $number != "${failed-}" && -s $records/$number.status ]] || pkill --session "${sessions[number]}" || true
    done
    printf '\n%7s %7s %7s\n' start seconds CPU
    for number in "${!commands[@]}"; do
        [[ -s $records/$number.status && -s $records/$number.time ]] || continue
        read -r seconds user system <"$records/$number.time"
        printf '%7d %7d %7d  %s\n' "${start_times[number]}" "$seconds" $((user + system)) "${commands[number]}"
    done
    if [[ -v failed ]]; then
        [[ ! -e $records/$failed.log ]] || cat "$records/$failed.log"
        echo "FAILED with status $(<"$records/$failed.status") after $SECONDS s: ${commands[failed]}"
    fi
    rm -rf "$records"
}
trap finish EXIT
