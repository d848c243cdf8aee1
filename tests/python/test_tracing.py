"""Tracing a command does not change what it does."""

from bridge_support import COMMAND_SUITE

SCRIPT = """
if [ "$1" = act ]; then
    while read -r line; do echo '{"actions": [0, 0]}'; done
    exit
fi
probes=$(seq 40)
for round in $(seq 200); do
    /bin/true &
    for probe in $probes; do
        [ -f script.sh ] || { echo "a signal interrupted stat"; exit 1; }
    done
    wait
done
"""


def test_sigchld_does_not_fail_file_access(folder):
    (folder / "script.sh").write_text(SCRIPT)
    folder.run(COMMAND_SUITE + "command = ['sh', 'script.sh']")
