name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        node: [20, 22, 24, 26]
    # The resource tests expect Debian's packages, and the sandbox needs namespaces and mounts of its own.
    container:
      image: node:${{ matrix.node }}-bookworm
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The compatibility tests build the released minion from history.
          fetch-depth: 0
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: npm install --global "$(node -p 'require("./package.json").packageManager')"
      # Vault comes from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
