fn main() -> std::process::ExitCode {
    pi_perm::cli::main()
}
