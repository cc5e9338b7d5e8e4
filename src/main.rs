//! The `fem-solve` command.

mod cli;

#[global_allocator]
static ALLOCATOR: fem_solve::device::HugePages = fem_solve::device::HugePages;

fn main() -> std::process::ExitCode {
    cli::main()
}
