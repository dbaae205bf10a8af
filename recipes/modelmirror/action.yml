name: modelmirror
description: Install modelmirror, restore its cache, and run a command with only what a lock holds.

inputs:
  run:
    description: The command. Without one, later steps can call modelmirror themselves.
    default: ""
  lock:
    description: The lock file.
    default: url_map.json
  tarball:
    description: The path or URL of modelmirror's tarball. Without one, it must be on PATH.
    default: ""
  sha256:
    description: The tarball's SHA-256, which a URL needs.
    default: ""
  usage:
    description: A file for the report that `modelmirror map prune` reads.
    default: ""
  data-dir:
    description: A data folder that a self-hosted runner keeps, in place of GitHub's cache.
    default: ""

runs:
  using: composite
  steps:
    - name: Install modelmirror
      id: setup
      shell: bash
      env:
        MODELS_LOCK: ${{ inputs.lock }}
        MODELS_TARBALL: ${{ inputs.tarball }}
        MODELS_TARBALL_SHA256: ${{ inputs.sha256 }}
        OWN_FOLDER: ${{ inputs.data-dir }}
      run: |
        programs=$(sh "$GITHUB_ACTION_PATH/install.sh" "$RUNNER_TEMP/modelmirror")
        "$programs/modelmirror" map check "$MODELS_LOCK"
        name=modelmirror-$(printf %s "$MODELS_LOCK" | sha256sum | cut -c -8)
        folder=${OWN_FOLDER:-$RUNNER_TEMP/$name}
        echo "$programs" >>"$GITHUB_PATH"
        echo "MODELMIRROR_DATA_DIR=$folder" >>"$GITHUB_ENV"
        {
          echo "folder=$folder"
          echo "any-lock=$name-"
          echo "this-lock=$name-$(sha256sum <"$MODELS_LOCK" | cut -c -16)-"
        } >>"$GITHUB_OUTPUT"

    - name: Restore the cache
      id: restore
      if: inputs.data-dir == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.setup.outputs.folder }}
        key: ${{ steps.setup.outputs.this-lock }}
        restore-keys: |
          ${{ steps.setup.outputs.this-lock }}
          ${{ steps.setup.outputs.any-lock }}

    # Before the command, so that failing tests lose nothing. A pull request's own cache would hide
    # the main branch's later ones from it, so only pushes and schedules save one.
    - name: Store every file of the lock
      id: store
      shell: bash
      env:
        MODELS_LOCK: ${{ inputs.lock }}
        OWN_FOLDER: ${{ inputs.data-dir }}
        PREFIX: ${{ steps.setup.outputs.this-lock }}
        RESTORED: ${{ steps.restore.outputs.cache-matched-key }}
      run: |
        case $GITHUB_EVENT_NAME in
          push | schedule | workflow_dispatch) ;;
          *) exit 0 ;;
        esac
        if [[ $OWN_FOLDER ]]; then
          modelmirror sync --map "$MODELS_LOCK" || echo "::warning::Some locked files are missing"
        elif sh "$GITHUB_ACTION_PATH/store.sh"; then
          # A key is written only once, so it names the files that the cache holds.
          files=$(cd "$MODELMIRROR_DATA_DIR" && find . -path './blobs/*' -type f | sort | sha256sum)
          key=$PREFIX${files:0:16}
          [[ $key == "$RESTORED" ]] || echo "key=$key" >>"$GITHUB_OUTPUT"
        else
          echo "::warning::Some locked files are missing, so no cache is saved"
        fi

    - name: Save the cache
      if: steps.store.outputs.key != ''
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.setup.outputs.folder }}
        key: ${{ steps.store.outputs.key }}

    - name: Run the command
      if: inputs.run != ''
      shell: bash
      env:
        MODELS_LOCK: ${{ inputs.lock }}
        MODELS_COMMAND: ${{ inputs.run }}
        MODELS_USAGE: ${{ inputs.usage }}
      run: |
        modelmirror run --map "$MODELS_LOCK" --strict ${MODELS_USAGE:+--usage "$MODELS_USAGE"} \
          -- bash -eo pipefail -c "$MODELS_COMMAND"
