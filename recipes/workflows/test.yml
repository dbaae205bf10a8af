name: Test

on:
  pull_request:
  push:
    branches: [main]  # This fills the cache that pull requests use.

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      # Install the tests' own dependencies here.
      - uses: ./ci/modelmirror
        with:
          tarball: ${{ vars.MODELS_TARBALL }}
          sha256: ${{ vars.MODELS_TARBALL_SHA256 }}
          run: pytest
