# Tests every change. A tag vX.Y.Z also publishes the images, the chart and the binaries.
name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

concurrency:
  group: ${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - name: Let the test of Argo CD have a network of its own
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  version:
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v5
      - id: names
        name: Check that the tag is the version of the code
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -xF "version = \"$version\"" Cargo.toml
          echo "version=$version" >> "$GITHUB_OUTPUT"
          echo "image=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_OUTPUT"

  binaries:
    needs: [test, version]
    strategy:
      matrix:
        include:
          # The oldest C library on offer, so that the binary runs on most systems.
          - {runner: ubuntu-22.04, platform: linux-amd64}
          - {runner: ubuntu-22.04-arm, platform: linux-arm64}
          - {runner: macos-15, platform: darwin-arm64}
    runs-on: ${{ matrix.runner }}
    env:
      ARCHIVE: lockstep-${{ needs.version.outputs.version }}-${{ matrix.platform }}.tar.gz
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: make build
      - run: tar -czf "$ARCHIVE" LICENSE -C target/release lockstep
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: ${{ env.ARCHIVE }}

  images:
    needs: [test, version]
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, architecture: amd64}
          - {runner: ubuntu-24.04-arm, architecture: arm64}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ${{ needs.version.outputs.image }}
      VERSION: ${{ needs.version.outputs.version }}
      TAG: ${{ needs.version.outputs.version }}-${{ matrix.architecture }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - run: docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
      - name: Build, try and push the daemon
        run: |
          docker build --file helm/images/daemon.Dockerfile --tag "$IMAGE:$TAG" .
          docker run --rm "$IMAGE:$TAG" --version
          docker run --rm --entrypoint helm "$IMAGE:$TAG" version
          docker push "$IMAGE:$TAG"
      - name: Build and push the function runner
        # Not every function of the catalog is published for Arm.
        if: matrix.architecture == 'amd64'
        run: |
          docker build --file helm/images/functions.Dockerfile \
            --build-arg "DAEMON_IMAGE=$IMAGE:$TAG" --tag "$IMAGE-functions:$VERSION" .
          docker push "$IMAGE-functions:$VERSION"

  release:
    needs: [version, binaries, images]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      IMAGE: ${{ needs.version.outputs.image }}
      VERSION: ${{ needs.version.outputs.version }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with: {path: dist, merge-multiple: true}
      - run: docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
      - name: Join the architectures under one tag
        run: docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION"-{amd64,arm64}
      - name: Publish the chart, pointing at the published images
        run: |
          sed -i "s|repository: lockstep|repository: $IMAGE|" helm/values.yaml
          helm package helm --destination dist
          helm push "dist/lockstep-$VERSION.tgz" "oci://${IMAGE%/*}/charts"
      - name: Publish the binaries
        working-directory: dist
        run: |
          sha256sum lockstep-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes lockstep-* SHA256SUMS
