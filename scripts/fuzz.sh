#!/usr/bin/env bash
# Usage: scripts/fuzz.sh SECONDS [PARSER...]
# Fuzzes each parser, or those named, for that long. It goes on from fuzz/corpus, and fails if fuzz/artifacts holds any
# input that panicked, hung or ran out of memory. To try one again, give it to the binary under MYNAH_PARSER=<parser>.
set -euo pipefail
cd "$(dirname "$0")/../fuzz"
seconds=${1:?give the seconds for each parser}
shift
cp ../Cargo.lock .
cargo fuzz build --dev --sanitizer none
binary=${CARGO_TARGET_DIR:-$PWD/target}/$(rustc --print host-tuple)/debug/parsers
TMPDIR=$(mktemp -d)
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR MYNAH_PYTHON=none MYNAH_OFFLINE=1 MYNAH_DATA='' MYNAH_CACHE=$TMPDIR RAYON_NUM_THREADS=1
MYNAH_SAMPLES=corpus/valid "$binary"

mkdir -p artifacts
cd artifacts
# Without a sanitizer, this is what makes a huge allocation fail.
ulimit -v 3000000
for parser in ${*:-$(ls ../corpus/valid)}; do
    corpora=()
    for keep in valid all; do
        corpora=("../corpus/$keep/$parser" "${corpora[@]}")
        mkdir -p "${corpora[0]}"
        MYNAH_PARSER=$parser MYNAH_KEEP=$keep "$binary" "${corpora[@]}" -max_total_time=$(((seconds + 1) / 2)) -timeout=10 \
            -mutate_depth=2 -entropic_scale_per_exec_time=1 -fork=1 -ignore_crashes=1 -artifact_prefix="$parser-" \
            > "$TMPDIR/log" 2>&1 || true
        counts=$(grep '^#[0-9]*:' "$TMPDIR/log" | tail -n 1) || { tail "$TMPDIR/log"; exit 1; }
        echo "$parser, keeping $keep: $counts"
    done
done
! find "$PWD" -type f | grep .
