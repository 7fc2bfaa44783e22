# A gate for a repository of kernels. Copy it to .github/workflows/, and set the repository variables
# OPGATE_REPOSITORY (owner/name) and OPGATE_COMMIT. It runs on lavapipe; for a GPU, change `runs-on`.
name: kernels

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  KERNEL: kernels/softmax.json
  BENCHMARKS: kernels/benchmarks.json
  OPGATE_CACHE_DIR: ${{ github.workspace }}/.cache/opgate
  MESA_SHADER_CACHE_DIR: ${{ github.workspace }}/.cache/mesa

defaults:
  run:
    shell: bash

jobs:
  # This job fetches the program and the stored results once, so that all shards split the cases in the same way.
  prepare:
    runs-on: ubuntu-24.04
    steps:
      - id: built
        uses: actions/cache@v4
        with:
          path: opgate.tar.gz
          key: opgate-ubuntu-24.04-${{ vars.OPGATE_COMMIT }}
      - if: steps.built.outputs.cache-hit != 'true'
        uses: actions/checkout@v4
        with:
          repository: ${{ vars.OPGATE_REPOSITORY }}
          ref: ${{ vars.OPGATE_COMMIT }}
          path: source
      - if: steps.built.outputs.cache-hit != 'true'
        run: source/dev package && mv source/build/opgate.tar.gz .
      - uses: actions/cache/restore@v4
        with:
          path: main.json
          key: results-${{ github.sha }}
          restore-keys: results-
      - uses: actions/upload-artifact@v4
        with:
          name: tools
          path: |
            opgate.tar.gz
            main.json

  verify:
    needs: prepare
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    env:
      SHARD: ${{ matrix.shard }}
      SHARDS: ${{ strategy.job-total }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: tools
      - uses: actions/cache@v4
        with:
          path: .cache
          key: shaders-${{ matrix.shard }}-${{ github.sha }}
          restore-keys: shaders-${{ matrix.shard }}-
      - run: sudo apt-get update && sudo apt-get install -y mesa-vulkan-drivers && tar xf opgate.tar.gz
      - name: Run a shard
        run: |
          stored=()
          if [[ -f main.json ]]; then stored=(--timings main.json --coverage main.json); fi
          opgate/bin/opgate run --kernel "$KERNEL" "${stored[@]}" --shard "$SHARD/$SHARDS" --json "opgate-out/shard-$SHARD.json"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: opgate-out

  # Make this job the required check. It judges the shards together, and fails if one gave no results.
  report:
    needs: verify
    # GitHub counts a skipped job as a success, so this one must never be skipped.
    if: ${{ always() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Merge the shards
        run: |
          tar xf opgate.tar.gz
          opgate/bin/opgate report shard-*.json --json main.json --html report.html --markdown - >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: report.html
      - if: github.event_name == 'push'
        uses: actions/cache/save@v4
        with:
          path: main.json
          key: results-${{ github.sha }}

  # The speed of a shared runner changes often, so this job times the base branch's kernel in the same run.
  performance:
    needs: prepare
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
      - uses: actions/download-artifact@v4
        with:
          name: tools
      - run: sudo apt-get update && sudo apt-get install -y mesa-vulkan-drivers && tar xf opgate.tar.gz
      - name: Compare with the base
        run: opgate/bin/opgate bench "$BENCHMARKS" --kernel "$KERNEL" --against "base/$KERNEL" --markdown - >>"$GITHUB_STEP_SUMMARY"
