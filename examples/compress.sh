#!/bin/sh
#DROVER --name compress --mem 100M --time 5m
#DROVER --output logs/{index}.log
#
# Usage: compress.sh FILE NUMBER
set -eu

mkdir -p compressed sums
archive="compressed/$2-$(basename "$1").gz"
gzip -c "$1" >"$archive"
sha256sum "$archive" >"sums/$2"
