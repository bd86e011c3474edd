//! The `ltlc` command.

#[global_allocator]
static ALLOCATOR: ltlc::cli::Allocator = ltlc::cli::Allocator;

fn main() -> std::process::ExitCode {
    ltlc::cli::main(std::env::args_os()).into()
}
