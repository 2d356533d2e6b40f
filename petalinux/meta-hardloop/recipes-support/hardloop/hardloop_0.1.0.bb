SUMMARY = "A hardware-in-the-loop runtime for real-time Linux"
DESCRIPTION = "Installs the binary of petalinux/cross-build, since a release's own Rust may be \
               too old, with its services and the solver core's bitstream."
SECTION = "console/utils"
LICENSE = "Apache-2.0 | MIT"
# Nothing is fetched, so the texts are those of the build system.
# nooelint: oelint.var.licenseremotefile
LIC_FILES_CHKSUM = "\
    file://${COMMON_LICENSE_DIR}/Apache-2.0;md5=89aea4e17d99a7cacdbeed46a0096b10 \
    file://${COMMON_LICENSE_DIR}/MIT;md5=0835ade698e0bcf8506ecda2f7b4f302 \
"

CVE_PRODUCT = "hardloop"

# The clone that holds this layer, and the folders that hold `hardloop` and `hardloop_solver.bin`.
HARDLOOP_REPOSITORY = "${THISDIR}/../../../.."
HARDLOOP_ARCHITECTURE = "${@'aarch64' if d.getVar('TARGET_ARCH') == 'aarch64' else 'armv7'}"
HARDLOOP_BINARY_DIR ?= "${HARDLOOP_REPOSITORY}/target/${HARDLOOP_ARCHITECTURE}-static"
HARDLOOP_BITSTREAM_DIR ?= "${HARDLOOP_REPOSITORY}/target/vivado"

# nooelint: oelint.vars.fileextrapaths,oelint.vars.outofcontext
FILESEXTRAPATHS:prepend := "${HARDLOOP_BINARY_DIR}:${HARDLOOP_BITSTREAM_DIR}:${HARDLOOP_REPOSITORY}/systemd:${HARDLOOP_REPOSITORY}/rt-config:"

SRC_URI = "\
    file://70-hardloop.rules \
    file://71-hardloop-fpga.rules \
    file://fabric.conf \
    file://hardloop;subdir=bin \
    file://hardloop-can@.service \
    file://hardloop-fabric \
    file://hardloop-fabric.service \
    file://hardloop-tune \
    file://hardloop-tune.service \
    file://hardloop-vcan@.service \
    file://hardloop@.service \
    file://watchdog.conf \
    ${@bb.utils.contains('PACKAGECONFIG', 'fpga', 'file://hardloop_solver.bin', '', d)} \
"

S = "${WORKDIR}"

inherit features_check systemd useradd

REQUIRED_DISTRO_FEATURES = "systemd"

# The bitstream is for a Zynq-7000.
PACKAGECONFIG ??= "${@'fpga' if d.getVar('TARGET_ARCH') == 'arm' else ''} watchdog"
PACKAGECONFIG[fpga] = ""
PACKAGECONFIG[watchdog] = ""

# Made with the image, so that the root can be read-only.
USERADD_PACKAGES = "${PN}"
USERADD_PARAM:${PN} = "--system --user-group --no-create-home --home-dir ${localstatedir}/lib/hardloop --shell /sbin/nologin hardloop"

SYSTEMD_SERVICE:${PN} = "hardloop-tune.service"

do_install() {
    units=${D}${systemd_system_unitdir}
    rules=${D}${nonarch_base_libdir}/udev/rules.d
    install -d $units $rules ${D}${sysconfdir}/hardloop
    install -D -m 0755 ${S}/bin/hardloop ${D}${bindir}/hardloop
    install -D -m 0755 ${S}/hardloop-tune ${D}${sbindir}/hardloop-tune
    install -m 0644 ${S}/70-hardloop.rules $rules
    for unit in hardloop@ hardloop-can@ hardloop-vcan@ hardloop-tune; do
        install -m 0644 ${S}/$unit.service $units
        sed -i '/^Documentation=/d' $units/$unit.service
    done

    if ${@bb.utils.contains('PACKAGECONFIG', 'fpga', 'true', 'false', d)}; then
        install -D -m 0644 ${S}/hardloop_solver.bin ${D}${nonarch_base_libdir}/firmware/hardloop_solver.bin
        install -m 0755 ${S}/hardloop-fabric ${D}${sbindir}
        install -m 0644 ${S}/hardloop-fabric.service $units
        install -D -m 0644 ${S}/fabric.conf $units/hardloop@.service.d/fabric.conf
        install -m 0644 ${S}/71-hardloop-fpga.rules $rules
    fi
    if ${@bb.utils.contains('PACKAGECONFIG', 'watchdog', 'true', 'false', d)}; then
        install -D -m 0644 ${S}/watchdog.conf ${D}${systemd_unitdir}/system.conf.d/hardloop-watchdog.conf
    fi
}

PACKAGE_ARCH = "${MACHINE_ARCH}"

FILES:${PN} += "${nonarch_base_libdir}/firmware ${systemd_unitdir}"

RDEPENDS:${PN} = "iproute2 util-linux-chrt util-linux-flock util-linux-taskset"

# It was linked and stripped outside this build.
# nooelint: oelint.vars.insaneskip
INSANE_SKIP:${PN} = "already-stripped ldflags"
