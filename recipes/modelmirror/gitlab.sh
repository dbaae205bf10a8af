# shellcheck shell=sh
# For update.sh. The token stays out of command lines, which other users of a runner can read.

: "${MODELS_TOKEN:?set it to a project access token with the scopes api and write_repository}"

# remote_git COMMAND ARGUMENT...
remote_git() {
  command=$1
  shift
  # shellcheck disable=SC2016 # Git's shell expands it.
  git -c credential.helper= \
    -c credential.helper='!f() { echo username=oauth2; echo "password=$MODELS_TOKEN"; }; f' \
    "$command" --quiet "$CI_PROJECT_URL.git" "$@"
}

# merge_requests PATH CURL_ARGUMENT...
merge_requests() {
  url=$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests$1
  shift
  echo "PRIVATE-TOKEN: $MODELS_TOKEN" | curl -fsS --header @- "$@" "$url"
}

# open_request BRANCH TITLE BODY_FILE
open_request() {
  found=$(merge_requests "" --get --data state=opened --data view=simple \
    --data-urlencode "source_branch=$1" --data "source_project_id=$CI_PROJECT_ID")
  number=$(printf %s "$found" | grep -o '"iid": *[0-9]*' | head -n 1 | tr -dc 0-9)
  if [ -n "$number" ]; then
    merge_requests "/$number" --request PUT --data-urlencode "description@$3" >/dev/null
  else
    merge_requests "" --data-urlencode "source_branch=$1" --data-urlencode "title=$2" \
      --data-urlencode "target_branch=$CI_COMMIT_BRANCH" --data remove_source_branch=true \
      --data-urlencode "description@$3" >/dev/null
  fi
}
