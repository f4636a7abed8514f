# shellcheck shell=bash
# What quickstart, check and lint share: installing packages, configuring and building in tree.
# Sourcing this moves to the top of the tree.

cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." || exit

readonly BUILD_LOG=$PWD/build.log

say() {
    printf '==> %s\n' "$*"
}

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

# For scripts that take no arguments. Their help is the comment at their top.
no_arguments() {
    case ${1-none} in
    -h | --help) exec sed -n '1d; /^[^#]/q; s/^# //p' "scripts/${0##*/}" ;;
    *) (($# == 0)) || die "unexpected argument '$1'. This script takes none; see --help." ;;
    esac
}

have() {
    command -v "$1" >/dev/null
}

# Says what is being left out, and why. CI must cover everything, so there it is an error.
leave_out() {
    [[ ${CI:-} != true ]] || die "$1 With CI=true nothing may be left out."
    say "$1 Left out: $2"
}

# Runs a command with its output in the build log, whose end is shown if the command fails.
logged() {
    printf '\n$ %s\n' "$*" >>"$BUILD_LOG"
    "$@" >>"$BUILD_LOG" 2>&1 </dev/null && return
    tail -n 40 "$BUILD_LOG" >&2
    die "'$*' failed. Its whole output is in $BUILD_LOG."
}

# Looks for what a package provides rather than for the package, so that other sources count too.
provided() {
    case $1 in
    libc6-dev) gcc -E -include stdio.h -x c /dev/null ;;
    libtool) have libtoolize ;;
    libhwloc-dev) pkg-config --exists hwloc ;;
    libibverbs-dev) gcc -E -include infiniband/verbs.h -x c /dev/null ;;
    libexpat1-dev) pkg-config --exists expat ;;
    libjansson-dev) pkg-config --exists jansson ;;
    libssl-dev) pkg-config --exists libssl ;;
    openmpi-bin) have mpirun.openmpi ;;
    iproute2) have ip ;;
    qemu-system-x86) have qemu-system-x86_64 ;;
    busybox-static) have busybox && ! ldd "$(command -v busybox)" ;;
    xz-utils) have xz ;;
    ibverbs-providers) test -e /etc/libibverbs.d/rxe.driver ;;
    libucx-dev) pkg-config --exists ucx ;;
    libcriterion-dev) pkg-config --exists criterion ;;
    python3-venv) python3 -c 'import ensurepip, venv' ;;
    ca-certificates) test -s /etc/ssl/certs/ca-certificates.crt || ! have apt-get ;;
    *) have "$1" ;;
    esac >/dev/null 2>&1
}

# Installs whichever of the given packages are missing.
install_packages() {
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive)
    for package; do
        provided "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    have apt-get || die "apt-get was not found. Install your system's equivalents of: ${missing[*]}"
    if ((EUID != 0)); then
        # sudo may ask for a password only where someone can type it.
        sudo -n true 2>/dev/null || { have sudo && [[ -t 0 ]] && sudo -v; } ||
            die "cannot become root through sudo. As root, run: apt-get install ${missing[*]}"
        apt=(sudo -n "${apt[@]}" ${http_proxy:+"http_proxy=$http_proxy"}
            ${https_proxy:+"https_proxy=$https_proxy"})
    fi
    apt+=(apt-get -o DPkg::Lock::Timeout=300)

    say "Installing ${missing[*]}"
    # One unreachable source makes the update fail, though the rest may have all that we need.
    "${apt[@]}" update >>"$BUILD_LOG" 2>&1 </dev/null || true
    logged "${apt[@]}" install --yes --no-install-recommends "${missing[@]}"
}

install_build_packages() {
    install_packages gcc g++ libc6-dev make autoconf automake libtool pkg-config libhwloc-dev \
        libexpat1-dev libjansson-dev python3
    install_packages libibverbs-dev libssl-dev
}

install_check_packages() {
    install_build_packages
    install_packages libcriterion-dev git python3-venv ca-certificates
    install_packages openmpi-bin iproute2
    install_packages libucx-dev
    if [[ $(uname -m) == x86_64 ]]; then # for Soft-RoCE's guest
        install_packages qemu-system-x86 busybox-static cpio kmod xz-utils ibverbs-providers
    fi
}

# Prints a variable of the configured tree.
configured() {
    sed -n "s/^$1 = //p" Makefile
}

built_with_cuda() {
    [[ -n $(configured CUDA_MAJOR) ]]
}

# Configures with the given options. configure is the judge of whether there is a usable toolkit.
configure_tree() {
    local before output reason
    before=$(grep -s '^S\[' config.status || true)

    say "Configuring (output goes to $BUILD_LOG)"
    logged autoreconf --install
    if output=$(./configure "$@" 2>&1); then
        printf '%s\n' "$output" >>"$BUILD_LOG"
    else
        reason=$(sed -n 's/^configure: error: \(.*\) Give a toolkit.*--without-cuda.*/\1/p' <<<"$output")
        if [[ -n $reason ]]; then
            leave_out "$reason" "the GPU kernels, the GPU simulator and their tests (--without-cuda)."
            set -- "$@" --without-cuda
        fi
        logged ./configure "$@"
    fi

    # make does not notice changed flags, and would mix old objects with new ones.
    if [[ -n $before && $before != "$(grep '^S\[' config.status)" ]]; then
        logged make clean
    fi
}

# Makes the given targets.
build_tree() {
    say "Building"
    logged make -j"$(nproc)" "$@"
}
