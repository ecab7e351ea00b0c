name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  archive:
    strategy:
      matrix:
        # The oldest Ubuntu that is offered, since the plugin needs the glibc that it was built with.
        os: [ubuntu-22.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: .ci/prepare-release
      - run: cargo xtask dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: target/dist/*.tar.gz*
          if-no-files-found: error

  # Builds the last archive beside the others, so that the krew manifest lists them all.
  release:
    needs: archive
    runs-on: ubuntu-22.04
    timeout-minutes: 45
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - run: .ci/prepare-release
      - uses: actions/download-artifact@v4
        with:
          path: target/dist
          merge-multiple: true
      - run: cargo xtask dist
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file CHANGELOG.md target/dist/*
        env:
          GH_TOKEN: ${{ github.token }}
