name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  everything:
    name: Lint, cross-compile and test
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - name: Let the tests make a network namespace
        if: ${{ runner.os == 'Linux' }}
        run: sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  sandbox:
    name: Sandbox on ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, macos-26, ubuntu-22.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Try each promise
        run: cargo run --locked -- doctor
      - uses: mamba-org/setup-micromamba@v2
      - name: Let the tests make a network namespace
        if: ${{ runner.os == 'Linux' }}
        run: sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
      - name: Run the suites
        if: ${{ !cancelled() }}
        run: cargo test --locked --no-fail-fast --test macos --test containment --test everyday
      - name: Show what Seatbelt denied
        if: ${{ failure() && runner.os == 'macOS' }}
        run: /usr/bin/log show --last 30m --style compact --predicate 'sender == "Sandbox"' | tail -n 500

  audit:
    name: Known faults in dependencies
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo install --locked cargo-audit
      - run: cargo audit
