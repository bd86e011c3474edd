//! The `ltlc` command.

fn main() -> std::process::ExitCode {
    ltlc::cli::main(std::env::args_os()).into()
}
