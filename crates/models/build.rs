//! Compiles the variadic logger that FMI 2 asks for, which stable Rust cannot define.

fn main() {
    let shim = "src/fmu/logger.c";
    println!("cargo::rerun-if-changed={shim}");
    #[cfg(feature = "fmu")]
    cc::Build::new().file(shim).compile("fmu_logger");
}
