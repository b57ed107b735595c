//! The `harmonium` command.

fn main() -> std::process::ExitCode {
    harmonium_cli::run(std::env::args_os().collect()).into()
}
