# Include this file, and let each job that downloads models extend .modelmirror.

variables:
  MODELS_RECIPE: ci/modelmirror  # The folder of this file.
  MODELS_LOCK: url_map.json
  MODELS_TARBALL: ""  # A path or a URL. Without one, the image must have modelmirror.
  MODELS_TARBALL_SHA256: ""
  MODELMIRROR_DATA_DIR: $CI_PROJECT_DIR/.modelmirror  # Or a folder that the runner keeps.

.modelmirror:
  cache:
    key: modelmirror
    paths: [.modelmirror]
    policy: pull
  before_script:
    - programs=$(sh "$MODELS_RECIPE/install.sh" "$(mktemp -d)")
    - export PATH="$programs:$PATH"
    - modelmirror map check "$MODELS_LOCK"

# The only job that writes the cache, so that no branch or shard replaces it with less.
modelmirror-store:
  extends: .modelmirror
  stage: .pre
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: modelmirror
  allow_failure: true
  cache:
    - key: modelmirror
      paths: [.modelmirror]
      policy: pull-push
    # Unprotected branches have a cache of their own. They get a copy, which is never read here.
    - key: modelmirror
      paths: [.modelmirror]
      policy: push
      unprotect: true
  script:
    # A runner's own folder has the files of other projects too, so nothing is removed from it.
    - |
      if [ "$MODELMIRROR_DATA_DIR" = "$CI_PROJECT_DIR/.modelmirror" ]; then
        sh "$MODELS_RECIPE/store.sh"
      else
        modelmirror sync --map "$MODELS_LOCK"
      fi

modelmirror-update:
  extends: .modelmirror
  stage: .post
  needs: [modelmirror-store]
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - sh "$MODELS_RECIPE/update.sh" gitlab
