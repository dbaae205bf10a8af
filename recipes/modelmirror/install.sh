#!/bin/sh
# install.sh FOLDER: unpacks MODELS_TARBALL there, and prints the folder to put on PATH.
# The tarball is a path, or a URL with MODELS_TARBALL_SHA256. Without one, PATH must have the program.
set -eu

fail() {
  echo "modelmirror: $1" >&2
  exit 1
}

folder=$1
tarball=${MODELS_TARBALL:-}
wanted=$(printf %s "${MODELS_TARBALL_SHA256:-}" | tr -d ' \r\n' | tr A-F a-f)

if [ -z "$tarball" ]; then
  program=$(command -v modelmirror) || fail "it is not on PATH; name its tarball"
  dirname "$program"
  exit
fi

mkdir -p "$folder"
case $tarball in
  *://*)
    [ -n "$wanted" ] || fail "the tarball's URL has no hash; give its SHA-256 too"
    curl -fsSL --retry 3 -o "$folder/download.tar.gz" "$tarball"
    tarball=$folder/download.tar.gz
    ;;
esac
[ -f "$tarball" ] || fail "there is no tarball at $tarball; correct its path"
found=$(sha256sum <"$tarball" | cut -c -64)
[ "${wanted:-$found}" = "$found" ] ||
  fail "the tarball's SHA-256 is $found, not $wanted; check its address"
tar -xzf "$tarball" -C "$folder" --strip-components 1
echo "$folder/bin"
