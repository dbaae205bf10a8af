# shellcheck shell=sh
# For update.sh. actions/checkout has logged git in, and gh reads GH_TOKEN.

# remote_git COMMAND ARGUMENT...
remote_git() {
  command=$1
  shift
  git "$command" --quiet origin "$@"
}

# open_request BRANCH TITLE BODY_FILE
open_request() {
  number=$(gh pr list --head "$1" --state open --json number,isCrossRepository \
    --jq 'map(select(.isCrossRepository | not))[0].number // empty')
  if [ -n "$number" ]; then
    gh pr edit "$number" --body-file "$3"
  else
    gh pr create --head "$1" --base "$GITHUB_REF_NAME" --title "$2" --body-file "$3"
  fi
}
