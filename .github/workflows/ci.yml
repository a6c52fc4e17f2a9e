name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    # Debian, for its LLVM 22 packages.
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v5
      - run: rustup component add clippy rustfmt
      - run: .ci/run

  workflow:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: go run github.com/rhysd/actionlint/cmd/actionlint@v1.7.7

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # zig links against glibc 2.17, which CentOS 7 has.
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu, flags: --zig --compatibility manylinux2014 }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, flags: --zig --compatibility manylinux2014 }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      TARGET: ${{ matrix.target }}
      # So that the Windows program needs no Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
      PROGRAM: gpubrowse${{ matrix.suffix }}
    steps:
      # The samples must keep their line ends.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: rustup toolchain install 1.95 --profile minimal --no-self-update
      - run: cargo test --locked --test cases
      - run: pip install 'maturin[zig]'
      - run: maturin build --release --target "$TARGET" --out dist ${{ matrix.flags }}
      - run: scripts/try-wheel dist/*.whl
      - name: Pack the wheel's program as an archive
        run: |
          name=gpubrowse-$TARGET
          mkdir "$name"
          cp "target/$TARGET/release/$PROGRAM" README.md LICENSE-APACHE LICENSE-MIT "$name"
          "$name/$PROGRAM" kernels fixtures/bundle.hipfb
          if [ "$RUNNER_OS" = Windows ]; then 7z a "dist/$name.zip" "$name"; else tar czf "dist/$name.tar.gz" "$name"; fi
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist/*
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: [check, build]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - run: sha256sum gpubrowse-* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" gpubrowse-* SHA256SUMS --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
