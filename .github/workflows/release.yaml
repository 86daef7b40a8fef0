# A tag such as v0.1.0 publishes the images, the chart and the wheel of that version.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    outputs:
      number: ${{ steps.read.outputs.number }}
      registry: ${{ steps.read.outputs.registry }}
    steps:
      - uses: actions/checkout@v5
      - id: read
        run: |
          number=${GITHUB_REF_NAME#v}
          grep --fixed-strings --line-regexp "version = \"$number\"" pyproject.toml
          grep --fixed-strings --line-regexp "version: $number" charts/firstfault/Chart.yaml
          echo "number=$number" >> "$GITHUB_OUTPUT"
          echo "registry=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >> "$GITHUB_OUTPUT"

  images:
    needs: version
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    strategy:
      matrix:
        include:
          - {file: firstfault, image: firstfault, suffix: "", check: demo}
          - {file: firstfault-gpu, image: firstfault, suffix: -gpu, check: demo}
          - {file: collector, image: otelcol-firstfault, suffix: "", check: components}
    env:
      IMAGE: ${{ needs.version.outputs.registry }}/${{ matrix.image }}:${{ needs.version.outputs.number }}${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v5
      - run: docker build --file docker/${{ matrix.file }}.Dockerfile --tag "$IMAGE" .
      - run: docker run --rm --read-only --tmpfs /tmp "$IMAGE" ${{ matrix.check }}
      - env:
          TOKEN: ${{ github.token }}
        run: |
          echo "$TOKEN" | docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
          docker push "$IMAGE"

  packages:
    needs: [version, images]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      REGISTRY: ${{ needs.version.outputs.registry }}
    steps:
      - uses: actions/checkout@v5
      - run: pipx run build
      - name: Point the chart at the published images
        run: |
          sed --in-place "s|^\( *repository: \)|\1$REGISTRY/|" charts/firstfault/values.yaml
          helm package charts/firstfault --destination dist
      - run: |
          echo "$GH_TOKEN" | helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
          helm push dist/firstfault-*.tgz "oci://$REGISTRY/charts"
          gh release create "$GITHUB_REF_NAME" --generate-notes dist/*
