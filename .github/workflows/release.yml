# Builds the mixin for every platform that Porter runs on. A tag such as v1.1.0 also publishes it.
name: Release

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu}
          - {runner: macos-15, target: aarch64-apple-darwin}
          - {runner: macos-15-intel, target: x86_64-apple-darwin}
          - {runner: windows-2025, target: x86_64-pc-windows-msvc}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Rust
        run: |
          toolchain=$(sed -n 's/^rust-version = "\(.*\)".*/\1/p' Cargo.toml)
          rustup toolchain install "$toolchain" --profile minimal --target "$TARGET" --no-self-update
          rustup default "$toolchain"
      - run: build/release --target "$TARGET"
      - name: Run the verbs that Porter runs on the author's machine
        run: |
          mixin=$(echo dist/v*/kubernetes-*)
          "$mixin" version --output json | jq --exit-status '.name == "kubernetes"'
          "$mixin" schema | jq --exit-status '.definitions | has("installStep")'
          "$mixin" lint -f examples/shop/porter.yaml | jq --exit-status '. == []'
          "$mixin" build -f examples/shop/porter.yaml | grep '^ENV KUBERNETES_MIXIN_CONFIG='
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/v*/kubernetes-*
          if-no-files-found: error

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: artifacts
      - name: Write the checksums and the feed
        # Fails when the tag is not the version in Cargo.toml.
        run: |
          mkdir -p "dist/$GITHUB_REF_NAME"
          find artifacts -type f -name 'kubernetes-*' -exec cp {} "dist/$GITHUB_REF_NAME" \;
          build/release --no-build --url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download"
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes "dist/$GITHUB_REF_NAME"/* dist/atom.xml
