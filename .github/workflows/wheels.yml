name: Wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  wheel:
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x86_64, runner: ubuntu-latest }
          - { platform: macos-arm64, runner: macos-latest }
          - { platform: windows-x86_64, runner: windows-latest }
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      # One wheel serves every Python from this one on.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - name: Build
        uses: PyO3/maturin-action@v1
        with:
          args: --release --out dist
          manylinux: "2_28"
          rust-toolchain: stable
      - name: Smoke-test on the oldest Python, with nothing but NumPy
        run: |
          python -m pip install dist/*.whl
          python .ci/smoke.py

      - uses: actions/setup-python@v6
        with:
          python-version: "3.x"
      - name: Smoke-test on the newest Python, with worker processes
        run: |
          python -m pip install "$(echo dist/*.whl)[gymnasium]"
          python .ci/smoke.py --gymnasium

      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.platform }}
          path: dist/*.whl
          if-no-files-found: error
