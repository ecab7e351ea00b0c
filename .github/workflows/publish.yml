name: Publish the crates

on:
  release:
    types: [published]

permissions:
  contents: read

jobs:
  crates:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    env:
      CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}
    steps:
      - uses: actions/checkout@v4
      - run: .ci/prepare-release
      # Skips what is published, so that it can run again. crates.io takes five new crates, and then one every ten minutes.
      - if: env.CARGO_REGISTRY_TOKEN != ''
        run: |
          for crate in provreq-{schema,runtime,api,workload,client,codegen,envtest} kubectl-provreq; do
            if cargo info --registry crates-io "$crate@${GITHUB_REF_NAME#v}"; then
              continue
            fi
            publish=(cargo publish --locked --allow-dirty --package "$crate")
            "${publish[@]}" || { sleep 600 && "${publish[@]}"; }
          done
