name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  package:
    # Each on its own architecture: the carried Node saves the bytecode and writes the man pages.
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    strategy:
      matrix:
        include:
          - { arch: x64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: lts/*
          check-latest: true
      - name: The tag names this version
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - run: npm install --global "$(node -p 'require("./package.json").packageManager')"
      - run: sudo apt-get update -qq && sudo apt-get install -y -qq rpm
      - run: npm ci --ignore-scripts --no-audit --no-fund
      - run: npm run package -- --node "$(command -v node)" packages-out
      - name: The package installs and runs
        run: sudo apt-get install -y ./packages-out/*.deb && brine demo
      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ matrix.arch }}
          path: packages-out

  publish:
    needs: package
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    environment: release
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          pattern: packages-*
          merge-multiple: true
          path: assets
      - run: sudo apt-get update -qq && sudo apt-get install -y -qq apt-utils createrepo-c rpm
      - name: Sign the repository
        env:
          SIGNING_KEY: ${{ secrets.PACKAGE_SIGNING_KEY }}
          URL: ${{ vars.PACKAGE_URL }}
        run: |
          gpg --batch --import <<<"$SIGNING_KEY"
          key=$(gpg --with-colons --list-secret-keys | awk -F: '$1 == "fpr" { print $10; exit }')
          node scripts/repository.js --key "$key" --url "$URL" repository assets/*.deb assets/*.rpm
          cp repository/rpm/*.rpm repository/brine.asc assets
          tar -cf assets/repository.tar -C repository .
          (cd assets && sha256sum -- *) >SHA256SUMS
          gpg --batch --clearsign --output assets/SHA256SUMS.asc SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes 'See CHANGELOG.md.' assets/*
        env:
          GH_TOKEN: ${{ github.token }}
