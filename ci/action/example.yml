# A workflow for .github/workflows/. In another repository than graphcts's own, replace
# ./ci/action with OWNER/graphcts/ci/action@REVISION.
name: graphs
on:
  pull_request:
  schedule:
    - cron: "0 3 * * *"
permissions:
  contents: read

jobs:
  # AMD's library on the software device, which needs no GPU.
  hip:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        version: ["6.0.2", "6.1.0", "6.3.3"]
    steps:
      - uses: actions/checkout@v5
      - uses: ./ci/action
        with:
          backend: hip-soft
          hip-version: ${{ matrix.version }}
          baseline: hip-${{ matrix.version }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: hip-${{ matrix.version }}
          path: graphcts-out

  # One campaign on four GPUs, with a fresh seed each night.
  cuda:
    if: github.event_name == 'schedule'
    runs-on: [self-hosted, linux]
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
      - uses: ./ci/action
        with:
          backend: cuda
          baseline: cuda-580
          seed: ${{ github.run_number }}
          cases: "200000"
          shard: ${{ matrix.shard }}/4
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: graphcts-out

  merge:
    needs: cuda
    if: ${{ !cancelled() && needs.cuda.result != 'skipped' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          pattern: shard-*
          path: shards
      - uses: ./ci/action
        with:
          merge: shards
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: cuda
          path: graphcts-out
