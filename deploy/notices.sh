#!/usr/bin/env bash
# Prints the licences of all that is linked into throng for $GOOS and $GOARCH. Most of them ask to go with any binary.
set -euo pipefail
cd "$(dirname "$0")/.."

echo "throng contains the following software. Each part is under its own licence."
{
  go list -f "go $(go env GOVERSION) {{.Root}}" runtime
  go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/throng | sort -u
} | while read -r name version folder; do
  files=$(find "$folder/" \( -name testdata -o -path "$folder/src" \) -prune -o -type f ! -name '*.go' \
    \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' -o -name PATENTS \) -printf '%P\n' | sort)
  if [[ -z $files ]]; then
    echo "$0: $name has no licence file in $folder" >&2
    exit 1
  fi
  while read -r file; do
    printf '\n======== %s %s: %s\n\n' "$name" "$version" "$file"
    cat "$folder/$file"
  done <<<"$files"
done
