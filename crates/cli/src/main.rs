//! The `harmonium` command.

fn main() -> std::process::ExitCode {
    let alone =
        || Err("--distributed needs the Python package: pip install 'harmonium[mpi]', and use its command".into());
    harmonium_cli::run(std::env::args_os().collect(), &alone).into()
}
