name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.check }}
    strategy:
      fail-fast: false
      matrix:
        # The nightly run only repeats the tests, with other seeds and a longer simulation.
        check: ${{ fromJSON(github.event_name == 'schedule' && '["test"]' || '["lint", "test", "compat", "matrix", "features", "package"]') }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          # The compatibility gate reads the last release from history.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
      # The stated minimum, so that every check also vouches for it.
      - run: rustup toolchain install 1.95.0 --profile minimal --component clippy,rustfmt && rustup default 1.95.0
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.check }}
      - if: github.event_name == 'schedule'
        name: Choose another seed, and more runs
        run: printf '%s\n' "PROVREQ_SEED=$GITHUB_RUN_ID" PROVREQ_RUNS=2000 | tee -a "$GITHUB_ENV"
      - run: .ci/run ${{ matrix.check }}
