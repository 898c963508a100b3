# A tag such as v1.2.3 builds the packages, tries each on its platform, and attaches them to a release.
# Started by hand, it only builds and tries them. docs/install.md says how to turn on publishing.
name: release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6
        with:
          python-version: "3.13"
      - uses: actions/setup-node@6044e13b5dc448c55e2357c09f80417699197238 # v6
        with:
          node-version: 24
      - name: Compare the tag with Cargo.toml
        if: github.event_name == 'push'
        run: |
          version=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but Cargo.toml has version $version."
            exit 1
          fi
      - name: Install Rust, maturin and uv
        run: |
          rust=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal --target "$TARGET"
          rustup default "$rust"
          python3 -m pip install --requirement packaging/requirements.txt
      - name: Install musl's C compiler
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - name: Build the packages
        run: packaging/build.py --target "$TARGET" --repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - name: Try the packages
        run: packaging/try-packages dist
      - name: Try the wheel on CentOS 7 and on Alpine
        if: runner.os == 'Linux'
        run: |
          for image in manylinux2014 musllinux_1_2; do
            docker run --rm --volume "$PWD:/source:ro" "quay.io/pypa/${image}_$(uname -m)" sh -ec '
              /opt/python/cp313-cp313/bin/python -m venv /tmp/venv
              . /tmp/venv/bin/activate
              pip install --no-index /source/dist/*.whl
              /source/packaging/try-fix countersign'
          done
      - name: Keep one copy of the launcher, which every platform builds
        if: matrix.target != 'x86_64-unknown-linux-musl'
        run: rm dist/countersign-bin-[0-9]*.tgz
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6
        with:
          name: ${{ matrix.target }}
          path: dist/
          if-no-files-found: error

  release:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7
        with:
          merge-multiple: true
      - name: Attach the packages and their checksums
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: |
          sha256sum countersign* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --prerelease="$PRERELEASE" \
            --notes "CHANGELOG.md has the changes, and docs/install.md says which file to take." \
            countersign* SHA256SUMS

  # A published version cannot be replaced. So this needs the repository's variable, and whatever approval
  # its environment asks for. The registries trust the workflow itself, so no token is stored.
  publish:
    if: vars.PUBLISH_TO_REGISTRIES == 'true' && !contains(github.ref_name, '-')
    needs: release
    runs-on: ubuntu-24.04
    environment: registries
    permissions:
      contents: read
      id-token: write
    strategy:
      fail-fast: false
      matrix:
        registry: [pypi, npm]
    steps:
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7
        with:
          merge-multiple: true
      - if: matrix.registry == 'pypi'
        run: pipx run uv==0.14.0 publish --trusted-publishing always ./*.whl
      - if: matrix.registry == 'npm'
        uses: actions/setup-node@6044e13b5dc448c55e2357c09f80417699197238 # v6
        with:
          node-version: 24
      - if: matrix.registry == 'npm'
        name: Publish the binaries, and then the launcher that depends on them
        run: |
          for package in ./countersign-bin-[a-z]*.tgz ./countersign-bin-[0-9]*.tgz; do
            npm publish --access public "$package"
          done
