# shellcheck shell=bash
# What both sanitizers' tests share. They set `build` first.
set -u
built=tests/sanitize/built/${build:?}
output=$(mktemp) key=$(mktemp)
trap 'rm "$output" "$key"' EXIT
head -c 32 /dev/urandom >"$key"
failed=0

export ASAN_OPTIONS=detect_stack_use_after_return=1
export UBSAN_OPTIONS=print_stacktrace=1
export TSAN_OPTIONS=atexit_sleep_ms=0
export NCCL_SOCKET_IFNAME=lo PROGRAM_COUNT=4 SEED=300

# shellcheck source=tests/sanitize/layout.sh
source "${srcdir:-.}/tests/sanitize/layout.sh"

# run SUITE PATTERN... Tests expect some of their processes to fail, so any report counts.
wrapper=()
run() {
    echo "# ${wrapper[*]} $1"
    "${fixed_layout[@]}" "${wrapper[@]}" "$built/$1" "${@:2}" >"$output" 2>&1 || failed=1
    cat "$output"
    if grep -q 'Sanitizer\|runtime error:' "$output"; then
        echo "not ok 0 $1 has reports"
        failed=1
    fi
}

has() {
    grep -q "^S\[\"HAVE_$1_TRUE\"\]=\"\"" config.status
}

with_double() {
    local wrapper=("${srcdir:-.}/tests/verbs/with-double" "${wrapper[@]}")
    "$@"
}

on_gpus() {
    local wrapper=("${wrapper[@]}" tests/gpusim/run --machine hgx-h100 --hosts 3
        ${machine_flag:+"$machine_flag"} --)
    "$@"
}

with_key() {
    NCCL_TUTTI_KEY_FILE=$key NCCL_TUTTI_TLS=on "$@"
}

# must_report TEST TEXT shows that this build, and `run`, can fail.
must_report() {
    local verdict
    verdict=$(run canary "$1")
    if [[ $verdict == *"$2"*'not ok'* ]]; then
        echo "ok 0 $1 is reported"
    else
        printf '%s\nnot ok 0 %s is not reported\n' "$verdict" "$1"
        failed=1
    fi
}

finish() {
    exit "$failed"
}

run_common() {
    local across='across_@(2_by_2|a_late_*|small_*)'
    local ailing='survivors_on_*|calls_differ_in_count|the_deadline_ends_*_messages'
    local stuck='counts_differ_*_destroys|a_receive_differs_*'
    local routing='@(a_*|abort_*|bad_*|batches_*|halves_*)'
    run bootstrap 'failures/@(a_failure_in_the_parent_*|a_root_*|an_abort_*|strangers_*)'
    run library "host/$across"
    run experts "host/$routing"
    run health "host/@($ailing|$stuck|a_bystander_*|a_send_*_differ)"
    if has OPENSSL; then
        run tls '@(links|meetings|streams)/!(the_deadline_*|renew_*)'
        with_key run library 'host/@(across_2_by_2|a_split_sorts_*)'
    fi
    if has VERBS; then
        NCCL_NET=IB with_double run library 'host/a_peer_*'
        with_double run verbs_jobs 'host/@(collectives_*|a_router_*|a_dead_*)'
    fi
    has CUDA || return 0
    on_gpus run library 'faults/an_abort_*' 'switched/host_memory_*' \
        'gpu/@(a_communicator_*|a_group_[ij]*|a_revoked_*|a_split_*|abort_*|an_init_*|graphs_*)' \
        'gpu/@(across_small_*|allreduce_multicast_on_2|device_memory|norm_in_a_graph|survivors_*)'
    machine_flag=--no-vmm-export on_gpus run library 'no_vmm/*'
    on_gpus run health "gpu/@($ailing)"
    on_gpus run windows 'gpu/@(a_window_*|an_abort_*|freeing_*|one_thread_*|threads_*)'
    on_gpus run experts 'gpu/@(a_bad_id_*|abort_*|routing_*)'
    if has VERBS; then
        NCCL_NET=IB NCCL_NET_GDR_LEVEL=SYS with_double on_gpus run library 'gpu/across_small_*'
    fi
}
