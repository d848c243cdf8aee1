#!/usr/bin/env bash
# Needs `cargo build --release`. Installs mynah in each way that the README gives, and runs it outside the checkout. Then does the same for a user's crate.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
# Sharing the build folder saves compiling every dependency again.
export CARGO_TARGET_DIR="$root/target"

# The release build trains the quickstart. The installs only repeat its shortest run, so they skip optimization, which
# is most of the time that mynah takes to compile.
"${MYNAH:-$root/target/release/mynah}" check quickstart > /dev/null 2> log || { tail log; exit 1; }
unoptimized=(--config profile.release.package.mynah.opt-level=0)

cargo install --quiet --locked "${unoptimized[@]}" --path "$root" --root path
python3 -m venv pip
MATURIN_PEP517_ARGS="${unoptimized[*]}" pip/bin/pip install --quiet --disable-pip-version-check "$root"
# A repository of the files as they are now, committed or not.
mkdir source
git -C "$root" ls-files -z --cached --others --exclude-standard -- . ':!results' | tar -C "$root" --null --ignore-failed-read -T - -c | tar -C source -x
git -C source init --quiet
git -C source add .
git -C source -c user.name=mynah -c user.email=mynah@example.invalid commit --quiet --message=Snapshot
cargo install --quiet --locked "${unoptimized[@]}" --git "file://$scratch/source" mynah --root git

cp results/quickstart/runs.csv expected.csv
for way in path pip git; do
    # The same code finds the same stored runs, and trains only the one that is removed.
    rm -r "results/quickstart/$(awk -F, 'NR == 2 { print $NF }' results/quickstart/timings.csv)"
    "$way/bin/mynah" check quickstart > /dev/null 2> log || { tail log; exit 1; }
    grep -q '^\[1/1]' log
    cmp expected.csv results/quickstart/runs.csv
    echo "$way: the quickstart passes"
done

example="$root/examples/own-crate"
cp "$root/Cargo.lock" "$example"
cargo clippy --quiet --release --manifest-path "$example/Cargo.toml" -- -D warnings
cargo run --quiet --release --config profile.release.package.mynah.opt-level=1 --manifest-path "$example/Cargo.toml" -- check "$example/suite.toml" 2> log || { tail log; exit 1; }
grep -q nearest results/parking/report.md
