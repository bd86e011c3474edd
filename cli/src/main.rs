//! The `ltlc` command.

#[global_allocator]
static ALLOCATOR: ltlc_cli::Allocator = ltlc_cli::Allocator;

fn main() -> std::process::ExitCode {
    ltlc_cli::main(std::env::args_os()).into()
}
