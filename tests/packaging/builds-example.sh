#!/bin/sh
# SPDX-License-Identifier: MIT
# builds-example.sh SOURCE: an example builds with nothing but pkg-config, and runs.
set -eu
program=$(mktemp)
trap 'rm -f "$program"' EXIT

# shellcheck disable=SC2046 # Each flag is a word.
cc -Wall -Werror -o "$program" "$1" \
	$(pkg-config --cflags --libs libverbguard libmrplan) \
	-Wl,-rpath,"$(pkg-config --variable=libdir libverbguard)"
verbguard run --device shim -- "$program"
