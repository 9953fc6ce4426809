# A tag such as v0.2.0 builds a wheel and an archive for each system, and drafts a release that holds them.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: "1.100"
          manylinux: 2_28
          args: --release --out dist
      - name: Try it as a user would
        run: .ci/try-wheel dist/*.whl
      - name: Pack the wheel's binary as an archive
        env:
          NAME: onefold-${{ matrix.target }}
        run: |
          unzip -j dist/*.whl '*/scripts/onefold' -d "$NAME"
          chmod +x "$NAME/onefold"
          cp LICENSE README.md CHANGELOG.md "$NAME"
          mkdir archives
          tar -czf "archives/$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: |
            dist/*.whl
            archives/*.tar.gz
  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          mv archives/* dist
          (cd dist && sha256sum -- *.whl *.tar.gz > SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." dist/*
