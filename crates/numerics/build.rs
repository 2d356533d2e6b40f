//! Links SuiteSparse, with the feature of that name.

fn main() {
    let shim = "src/linalg/suitesparse/shim.c";
    println!("cargo::rerun-if-changed={shim}");
    #[cfg(feature = "suitesparse")]
    {
        cc::Build::new()
            .file(shim)
            .include("/usr/include/suitesparse")
            .compile("suitesparse_shim");
        for library in ["klu", "umfpack", "cholmod"] {
            println!("cargo::rustc-link-lib={library}");
        }
    }
}
