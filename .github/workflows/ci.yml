name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  linux:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - name: Allow the user namespaces in which the hosts run with no network
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
      - name: Run the tests that mount file systems
        run: |
          sudo apt-get update
          sudo apt-get install -y bindfs exfat-fuse exfatprogs
          cargo test --workspace --locked --test file_systems
        env:
          CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER: sudo FILEWARD_TEST_ALL=1

  macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy
      - name: Install the GNU tools that the tests' shell scripts use
        run: |
          brew install coreutils findutils gnu-sed
          for tool in coreutils findutils gnu-sed; do
            echo "$(brew --prefix "$tool")/libexec/gnubin" >> "$GITHUB_PATH"
          done
      - run: cargo clippy --workspace --all-targets --locked -- -D warnings
      - run: cargo test --workspace --locked --no-fail-fast

  binaries:
    if: github.ref_type == 'tag' || github.event_name == 'workflow_dispatch'
    needs: [linux, macos]
    strategy:
      matrix:
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - run: cargo build --release --locked --package fileward-cli --target "$TARGET"
      - run: tar -czf "fileward-$TARGET.tar.gz" README.md LICENSE-APACHE LICENSE-MIT -C "target/$TARGET/release" fileward
      - uses: actions/upload-artifact@v4
        with:
          name: fileward-${{ matrix.target }}
          path: fileward-${{ matrix.target }}.tar.gz
