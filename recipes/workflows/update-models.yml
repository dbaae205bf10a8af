name: Update models

on:
  schedule:
    - cron: "17 5 * * 1,4"  # GitHub drops a cache that nothing has read for a week.
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency: update-models

jobs:
  update:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          token: ${{ secrets.MODELS_TOKEN || github.token }}
      # Install the tests' own dependencies here.
      - uses: ./ci/modelmirror
        with:
          tarball: ${{ vars.MODELS_TARBALL }}
          sha256: ${{ vars.MODELS_TARBALL_SHA256 }}
      - name: Open a pull request if a model has changed
        env:
          GH_TOKEN: ${{ secrets.MODELS_TOKEN || github.token }}
          MODELS_LOCK: url_map.json
          MODELS_COMMAND: pytest  # Recorded again, since a new version may need other files.
        run: sh ci/modelmirror/update.sh github
