//! The `harmonium` command.

fn main() -> std::process::ExitCode {
    let remedy = "run pip install '.[mpi]' in the folder of harmonium's source, and use the command that it installs";
    let alone = || Err(format!("--distributed needs the Python package; {remedy}"));
    harmonium_cli::run(std::env::args_os().collect(), &alone).into()
}
