"""Show that no function of the system's maths library reaches a policy or a score.

Runs every algorithm on every environment twice: as usual, and with a second maths library loaded in front, in which
each inexact function is off by a thousandth. The results must be the same bytes. Needs Linux and a C compiler.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

UNARY = "exp exp2 exp10 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh cbrt erf"
BINARY = "pow atan2 hypot"
SUITE = Path(__file__).parents[1] / "tests/fixtures/tiny.toml"


def skewed_library() -> str:
    lines = ["#define _GNU_SOURCE", "#include <dlfcn.h>"]
    for kind, suffix in (("double", ""), ("float", "f")):
        for names, parameters, arguments in ((UNARY, f"{kind} x", "x"), (BINARY, f"{kind} x, {kind} y", "x, y")):
            for name in (name + suffix for name in names.split()):
                real = f'(({kind} (*)({parameters})) dlsym(RTLD_NEXT, "{name}"))'
                lines.append(f"{kind} {name}({parameters}) {{ return 1.001 * {real}({arguments}); }}")
        both = f"*s = sin{suffix}(x); *c = cos{suffix}(x);"
        lines.append(f"void sincos{suffix}({kind} x, {kind} *s, {kind} *c) {{ {both} }}")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mynah", type=Path, help="the binary")
    mynah = parser.parse_args().mynah
    with tempfile.TemporaryDirectory() as name:
        folder, library = Path(name), f"{name}/skewed.so"
        compiler = [
            "cc",
            "-shared",
            "-fPIC",
            "-fno-builtin",
            "-x",
            "c",
            "-",
            "-o",
            library,
            "-ldl",
            "-Wl,--no-as-needed",
            "-lm",
        ]
        subprocess.run(compiler, input=skewed_library(), text=True, check=True)
        skewed = os.environ | {"LD_PRELOAD": library}
        probe = subprocess.run(
            [sys.executable, "-c", "import math; print(math.exp(0))"], env=skewed, capture_output=True
        )
        if float(probe.stdout) != 1.001:
            sys.exit("The skewed library did not take effect.")
        for out, environment in (("usual", dict(os.environ)), ("skewed", skewed)):
            subprocess.run(
                [mynah, "run", SUITE, "--out", folder / out], env=environment, capture_output=True, check=True
            )
        for file in ("runs.csv", "experts.csv", "curves.csv"):
            if (folder / "usual" / file).read_bytes() != (folder / "skewed" / file).read_bytes():
                sys.exit(f"{file} depends on the system's maths library.")
    print("The results do not depend on the system's maths library.")


if __name__ == "__main__":
    main()
