//! The `hardloop` command.

#[global_allocator]
static ALLOCATOR: hardloop::cli::Allocator = hardloop::cli::Allocator;

fn main() -> std::process::ExitCode {
    hardloop::cli::main()
}
