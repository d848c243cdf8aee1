"""Plant real bugs, one at a time, in a copy of the source, and show that `mynah check suites/ci.toml` catches each."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
TERMINAL_MASK = "self.ends[row] == Some(End::Terminated)"
# The file, the right code and the wrong code.
BUGS = {
    "flipped advantage": ("src/algo/rl/on_policy.rs", "(*advantage - mean as f32)", "(mean as f32 - *advantage)"),
    "swapped discriminator labels": (
        "src/algo/imitation/discriminator.rs",
        "[vec![-1.0; size], vec![1.0; size]]",
        "[vec![1.0; size], vec![-1.0; size]]",
    ),
    "a termination treated as a time limit": ("src/algo/transitions.rs", TERMINAL_MASK, f"{TERMINAL_MASK} && false"),
    "a time limit treated as a termination": ("src/algo/transitions.rs", TERMINAL_MASK, "self.ends[row].is_some()"),
}


def check(copy: Path) -> subprocess.CompletedProcess[str]:
    target = ROOT / "target/planted"
    subprocess.run(["cargo", "build", "--release", "--quiet", "--target-dir", target], cwd=copy, check=True)
    command: list[str | Path] = [target / "release/mynah", "check", "suites/ci.toml", "--out", "out"]
    return subprocess.run(command, cwd=copy, capture_output=True, text=True)


def main() -> None:
    missed = []
    with tempfile.TemporaryDirectory() as name:
        copy = Path(name, "mynah")
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns("target", "results", ".*"))
        if check(copy).returncode != 0:
            sys.exit("The check fails with no bug planted.")
        for bug, (file, right, wrong) in BUGS.items():
            source = (copy / file).read_text()
            if source.count(right) != 1:
                sys.exit(f"{file} no longer holds `{right}` once.")
            (copy / file).write_text(source.replace(right, wrong))
            outcome = check(copy)
            (copy / file).write_text(source)
            found = [" ".join(line.split()) for line in outcome.stdout.splitlines() if "REGRESSED" in line]
            print(f"{bug}: exit status {outcome.returncode}, {len(found)} regressed", *found, sep="\n  ", flush=True)
            if outcome.returncode != 1 or not found:
                missed.append(bug)
    if missed:
        sys.exit(f"Not caught: {', '.join(missed)}")


if __name__ == "__main__":
    main()
