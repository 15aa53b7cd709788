# shellcheck shell=bash
# What the CI scripts install. Source this file, then call what you need: each
# function returns at once when its tool is there, and fails when it cannot get it.

CI_CACHE="${XDG_CACHE_HOME:-$HOME/.cache}/save-hecs-ci"
mkdir -p "$CI_CACHE"

# need_apt PACKAGE...: installs the Debian packages that are missing.
need_apt() {
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    # Two scripts may get here at once.
    apt=(flock "$CI_CACHE/apt.lock" "${apt[@]}")
    "${apt[@]}" update && "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# need_conda NAME SPEC...: installs conda-forge packages into $CI_CACHE/NAME.
need_conda() (
    local prefix="$CI_CACHE/$1"
    shift
    exec 9>"$CI_CACHE/conda.lock"
    flock 9
    [[ $(cat "$prefix/.specs" 2>/dev/null) == "$*" ]] && return 0
    rm -rf "$prefix"
    micromamba create -q -y -p "$prefix" -c conda-forge "$@" >/dev/null && echo "$*" >"$prefix/.specs"
)

# build_program NAME: builds a program of the workspace. With an example among the targets, Cargo
# chooses the same features as for `cargo test --workspace`, and so reuses that build.
build_program() {
    cargo build --locked --workspace --bin "$1" --example dungeon-1
}

CROSS_TARGETS=(
    wasm32-unknown-unknown x86_64-pc-windows-msvc aarch64-apple-darwin
    aarch64-apple-ios aarch64-linux-android
)

# use_cross_rust: puts a Rust that has CROSS_TARGETS first on the PATH. It builds in a
# folder of its own, since two compilers would rebuild each other's work.
use_cross_rust() {
    need_conda cross-rust rust=1.93.1 "${CROSS_TARGETS[@]/#/rust-std-}" || return
    export PATH="$CI_CACHE/cross-rust/bin:$PATH"
    export CARGO_TARGET_DIR="$PWD/target/cross"
}
