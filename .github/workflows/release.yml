# Pushing a tag such as v0.1.0 builds the binaries and drafts a release, for a person to publish.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  build:
    strategy:
      matrix:
        include:
          # The oldest Ubuntu on offer, so that the binary asks for an old glibc.
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu, flags: -C target-feature=+crt-static }
          # Dynamic, since Rust cannot link this target as a static PIE.
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      NAME: pi-perm-${{ github.ref_name }}-${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/release/pi-perm
      RUSTFLAGS: ${{ matrix.flags }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo build --locked --release --target ${{ matrix.target }}
      - name: Check that it is position-independent
        if: ${{ runner.os == 'Linux' }}
        run: readelf --file-header "$BINARY" | grep 'Type:.*DYN'
      - name: Check the version, and try each promise
        run: |
          test "$("$BINARY" --version)" = "pi-perm ${GITHUB_REF_NAME#v}"
          "$BINARY" doctor
      - name: Pack
        run: |
          mkdir "$NAME"
          cp -R "$BINARY" LICENSE README.md docs man completions "$NAME"
          tar -czf "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: ${{ env.NAME }}.tar.gz
          if-no-files-found: error

  draft:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum -- *.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
