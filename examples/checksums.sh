#!/bin/sh
# Compresses and checksums a few hundred files of this machine as an array, then merges the
# checksums in a job that depends on it.
#
# Usage: checksums.sh [DIRECTORY]    (default: a new temporary one)
set -eu

examples=$(cd "$(dirname "$0")" && pwd)
directory=${1:-$(mktemp -d)}
mkdir -p "$directory"
cd "$directory"

find /usr/bin /usr/lib -type f -readable -size +20k -size -2M 2>/dev/null | head -n 300 >files.txt

compress=$(drover submit --each-line files.txt --script "$examples/compress.sh" '{line}' '{index}')
merge=$(drover submit --name merge --after "$compress" --output merge.log \
    -- sh -c 'sort -k 2 sums/* >SHA256SUMS && sha256sum --check --quiet SHA256SUMS')

drover wait --progress "$compress" "$merge"
drover list "$compress" "$merge"
echo "$(wc -l <SHA256SUMS) checksums are in $PWD/SHA256SUMS"
