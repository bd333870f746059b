fn main() -> std::process::ExitCode {
    pi_perm::main()
}
