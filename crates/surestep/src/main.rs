//! The `surestep` program.

fn main() -> std::process::ExitCode {
    surestep::cli::run(std::env::args_os()).into()
}
