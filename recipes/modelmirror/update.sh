#!/bin/sh
# update.sh github|gitlab: accepts what has changed upstream, and proposes the new MODELS_LOCK.
# MODELS_COMMAND, if set, is then recorded again. It fails if a link is dead, but proposes first.
set -eu

branch=${MODELS_BRANCH:-modelmirror-update}
title="Update $MODELS_LOCK"
author=modelmirror@example.invalid
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
body=$work/body.md

# It defines `remote_git` and `open_request`.
# shellcheck source=/dev/null
. "$(dirname "$0")/$1.sh"

record() {
  env -u GH_TOKEN -u MODELS_TOKEN modelmirror run --lock "$MODELS_LOCK" -- \
    sh -ec "$MODELS_COMMAND"
}

commit() {
  git add -- "$MODELS_LOCK"
  if [ -d "$MODELS_LOCK.replies" ]; then git add --all -- "$MODELS_LOCK.replies"; fi
  git -c user.name=modelmirror -c user.email="$author" commit --quiet --message "$title"
}

push() {
  tip=$(remote_git ls-remote "refs/heads/$branch")
  tip=${tip%%[!0-9a-f]*}
  if [ -n "$tip" ]; then
    remote_git fetch "refs/heads/$branch"
    if [ "$(git log -1 --format=%ae "$tip")" != "$author" ]; then
      echo "modelmirror: somebody has committed to $branch; merge it, then delete it" >&2
      exit 1
    fi
    if git diff --quiet "$tip" HEAD; then return; fi
  fi
  remote_git push --force-with-lease="refs/heads/$branch:$tip" "HEAD:refs/heads/$branch"
}

cp "$MODELS_LOCK" "$work/old.json"
if [ -d "$MODELS_LOCK.replies" ]; then cp -R "$MODELS_LOCK.replies" "$work/old.json.replies"; fi

status=0
modelmirror drift --map "$MODELS_LOCK" --accept || status=$?
if cmp -s "$work/old.json" "$MODELS_LOCK"; then exit "$status"; fi

: >"$body"
if [ -n "${MODELS_COMMAND:-}" ] && ! record; then
  printf '%s\n\n' "**The job failed with these versions, so the lock may lack files.**" >>"$body"
fi
if [ "$status" != 0 ]; then
  printf '%s\n\n' "**Some entries are dead or could not be updated.** See the job's log." >>"$body"
fi
modelmirror map diff "$work/old.json" "$MODELS_LOCK" --markdown >>"$body"

commit
push
open_request "$branch" "$title" "$body"
exit "$status"
