# shellcheck shell=bash
# Cargo for ARM boards. Source it from the repository's root.
source .ci/tools.sh

# Where rustup cannot add a target, its standard library is built from the source.
need_standard_library_source() {
    local target=$1 rustlib=$2 version prefix
    [ ! -d "$rustlib/src/rust/library" ] || return 0
    if ! command -v micromamba >/dev/null; then
        echo "error: Rust has no standard library for this board; run: rustup target add $target" >&2
        exit 1
    fi
    version=$(rustc --version | cut -d' ' -f2)
    prefix=$HARDLOOP_CACHE/rust-src-$version
    [ -d "$prefix/lib/rustlib/src" ] ||
        micromamba create --quiet --yes --no-deps --prefix "$prefix" --channel conda-forge "rust-src=$version" >&2
    ln -sfn "$prefix/lib/rustlib/src" "$rustlib/src"
}

# cross_cargo armv7|aarch64 static|dynamic COMMAND [ARGUMENT...]
# Programs that cargo starts run under QEMU. It sets `cross_target` to the target's name.
cross_cargo() {
    local architecture=$1 linking=$2 command=$3 tools libc cpu emulator
    shift 3
    case $architecture in
    armv7)
        cross_target=armv7-unknown-linux-gnueabihf
        tools=arm-linux-gnueabihf libc=armhf cpu=cortex-a9 emulator=qemu-arm
        ;;
    aarch64)
        cross_target=aarch64-unknown-linux-gnu
        tools=aarch64-linux-gnu libc=arm64 cpu=cortex-a53 emulator=qemu-aarch64
        ;;
    esac
    if ! command -v "$tools-gcc" >/dev/null || [ ! -e "/usr/$tools/lib/libc.a" ]; then
        need_packages "gcc-$tools" "libc6-dev-$libc-cross"
    fi

    local rustlib flags="-C target-cpu=$cpu" variable=${cross_target//-/_}
    [ "$linking" = dynamic ] || flags+=" -C target-feature=+crt-static"
    # Thumb-2, as in PetaLinux's own packages, makes the binary a fifth smaller.
    [ "$architecture" != armv7 ] || flags+=" -C target-feature=+thumb-mode"
    local settings=(
        "RUSTFLAGS=$flags"
        # For the C code in the build: zstd, lz4 and the FMU logger.
        "CC_$variable=$tools-gcc"
        "AR_$variable=$tools-ar"
        "CARGO_TARGET_${variable^^}_LINKER=$tools-gcc"
        "CARGO_TARGET_${variable^^}_RUNNER=$emulator -cpu $cpu -L /usr/$tools"
    )
    local options=(--locked --profile board --target "$cross_target")
    rustlib=$(rustc --print sysroot)/lib/rustlib
    if [ ! -d "$rustlib/$cross_target" ]; then
        need_standard_library_source "$cross_target" "$rustlib"
        settings+=(RUSTC_BOOTSTRAP=1)
        options+=(-Zbuild-std)
    fi
    env "${settings[@]}" cargo "$command" "${options[@]}" "$@"
}

# Builds the Zynq's binary and names it in HARDLOOP_ARMV7, unless that names a binary already.
need_hardloop_armv7() {
    need_packages qemu-user
    [ -z "${HARDLOOP_ARMV7:-}" ] || return 0
    # Naming a test gives the libraries the features that the tests need, so one build serves both.
    HARDLOOP_ARMV7=$(petalinux/cross-build armv7 static --test linalg)
    export HARDLOOP_ARMV7
}
