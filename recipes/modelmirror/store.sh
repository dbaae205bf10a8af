#!/bin/sh
# Makes MODELMIRROR_DATA_DIR hold every file of MODELS_LOCK, and none that has left it.
# It succeeds if the folder may replace the CI cache.
set -eu

was_restored=false
if [ -f "$MODELMIRROR_DATA_DIR/catalog.sqlite" ]; then was_restored=true; fi

if ! modelmirror sync --map "$MODELS_LOCK"; then
  # A cache that could not be restored may hold the last copy of what is missing here.
  if ! $was_restored; then
    echo "modelmirror: no cache was restored and files are missing, so none is saved" >&2
    exit 1
  fi
  echo "modelmirror: warning: jobs that need the missing files will fail" >&2
fi
modelmirror gc --unmapped --map "$MODELS_LOCK"
