"""A stored result is reused exactly when nothing that its child processes read has changed."""

import os
import py_compile
import shutil
import socket
import sqlite3
import textwrap

import pytest
from bridge_support import COMMAND_SUITE, SUITE, has_trained, read_returns, write_environment


def overwrite_keeping_mtime(path, text):
    status = path.stat()
    path.write_text(text)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def write_database(path, value):
    with sqlite3.connect(path) as database:
        database.execute(f"pragma user_version = {value}")
    database.close()


def test_each_kind_of_environment_input_invalidates(folder):
    write_environment(
        folder,
        """
        def __init__(self):
            self.total = AT_IMPORT + read("constructor.txt") + int(os.environ.get("BONUS", 0))
            self.total += os.path.exists("flag") + len(os.listdir(os.path.dirname(__file__) + "/levels"))
            self.total += len(glob.glob("*.map"))
            self.total += sqlite3.connect("native.db").execute("pragma user_version").fetchone()[0]
            self.total += int(subprocess.check_output(["cat", "subprocess.txt"]))

        def get_observation(self):
            self.at_reset = read("link/reset.txt")
            return super().get_observation()

        def get_reward(self, action):
            import late
            return self.total + self.at_reset + late.VALUE
        """,
        """
        import glob, sqlite3, subprocess
        def read(name):
            with open(name) as file:
                return int(file.read())
        AT_IMPORT = read("import.txt")
        """,
    )
    for name in ("levels", "first", "second"):
        (folder / name).mkdir()
    for name in ("import.txt", "constructor.txt", "subprocess.txt", "first/reset.txt"):
        (folder / name).write_text("0")
    (folder / "second/reset.txt").write_text("1")
    (folder / "link").symlink_to("first")
    (folder / "late.py").write_text("VALUE = 0")
    py_compile.compile(folder / "late.py")
    write_database(folder / "native.db", 0)
    edits = {
        "import": lambda: overwrite_keeping_mtime(folder / "import.txt", "1"),
        "constructor": lambda: (folder / "constructor.txt").write_text("1"),
        "subprocess": lambda: (folder / "subprocess.txt").write_text("1"),
        "late import": lambda: overwrite_keeping_mtime(folder / "late.py", "VALUE = 1"),
        "C extension": lambda: write_database(folder / "native.db", 1),
        "new file": (folder / "flag").touch,
        "listing": (folder / "levels/1").touch,
        "glob": (folder / "1.map").touch,
        "link": lambda: ((folder / "link").unlink(), (folder / "link").symlink_to("second")),
        "variable": lambda: folder.variables.update(BONUS="1"),
    }
    folder.run(SUITE)
    for edit_count, (name, apply_edit) in enumerate(edits.items(), start=1):
        apply_edit()
        output = folder.run(SUITE)
        assert read_returns(folder) == read_returns(folder, "out/experts.csv") == [5 * edit_count], name
        assert "out of date" in output, name
    assert not has_trained(folder.run(SUITE))


def test_irrelevant_changes_do_not_invalidate(folder):
    project = folder / "project"
    project.mkdir()
    write_environment(
        project,
        """
        def get_reward(self, action):
            import glob, importlib.metadata, tempfile
            glob.glob("*.csv")
            importlib.metadata.version("numpy")
            os.makedirs("logs/steps", exist_ok=True)
            with open("steps.log", "a") as log, tempfile.NamedTemporaryFile() as scratch:
                print(os.path.getsize("steps.log"), open(scratch.name).read(), file=log)
            return float(open(os.path.dirname(__file__) + "/reward.txt").read())
        """,
    )
    (project / "reward.txt").write_text("1")
    (project / "suite.toml").write_text(SUITE)

    def run_suite(name):
        return folder.mynah("run", f"{name}/suite.toml", "--out", f"{name}/out")

    run_suite("project")
    expected = (project / "out/runs.csv").read_bytes()
    (project / "reward.txt").write_text("1")
    (project / "plot.py").touch()
    (project / "suite.toml").write_text(SUITE + "# A comment.")
    folder.variables["UNRELATED"] = "1"
    assert not has_trained(run_suite("project"))

    shutil.copytree(project, folder / "copy")
    assert not has_trained(run_suite("copy"))
    assert (folder / "copy/out/runs.csv").read_bytes() == expected
    (folder / "copy/reward.txt").write_text("2")
    run_suite("copy")
    assert read_returns(folder, "copy/out/runs.csv") == [10]


def test_check_fails_after_reinstall_under_same_version(folder):
    packages = folder / "lib/site-packages"
    (packages / "custom-1.0.dist-info").mkdir(parents=True)
    (packages / "custom-1.0.dist-info/METADATA").write_text("Name: custom\nVersion: 1.0\n")
    (packages / "custom-1.0.dist-info/top_level.txt").write_text("custom\n")
    folder.variables["PYTHONPATH"] = str(packages)
    (folder / "suite.toml").write_text(SUITE.replace("seeds = 1", "seeds = 3"))
    write_environment(packages)
    folder.mynah("check", "suite.toml", "--out", "out", "--save-baseline", "baseline.toml")
    assert not has_trained(folder.mynah("check", "suite.toml", "--out", "out", "--baseline", "baseline.toml"))
    write_environment(packages, "def get_reward(self, action): return -100")
    folder.mynah("check", "suite.toml", "--out", "out", "--baseline", "baseline.toml", status=1)
    assert read_returns(folder) == [-500] * 3


PYTHON_COMMAND = """
import json, sys
import helper
if sys.argv[1] == "act":
    for line in sys.stdin:
        print(json.dumps({"actions": [helper.choose(*row) for row in json.loads(line)["observations"]]}))
"""
BALANCING_HELPER = "def choose(x, v, angle, spin): return int(0.1 * x + 0.5 * v + 10 * angle + 2 * spin > 0)"


def test_helper_module_of_command_invalidates(folder):
    suite = COMMAND_SUITE + "command = ['python', 'main.py']"
    (folder / "main.py").write_text(PYTHON_COMMAND)
    (folder / "helper.py").write_text(BALANCING_HELPER)
    folder.run(suite)
    assert read_returns(folder) == [500]
    (folder / "notes.py").touch()
    assert not has_trained(folder.run(suite))
    overwrite_keeping_mtime(folder / "helper.py", BALANCING_HELPER.replace(">", "<"))
    folder.run(suite)
    assert read_returns(folder)[0] < 15


def test_change_to_shell_expert_invalidates_native_learner(folder):
    (folder / "expert.sh").write_text(
        'if [ "$1" = train ]; then cp action.txt "$(dirname "$2")/policy"; exit; fi\n'
        'while read -r line; do echo "{\\"actions\\": [$(cat "$(dirname "$2")/policy/action.txt")]}"; done'
    )
    suite = COMMAND_SUITE.replace('"external" }', '"bc", experts = "external", demos = 1 }')
    suite = (
        suite.replace("episodes = 2", "episodes = 1") + "command = ['sh', 'expert.sh']\n[algorithms.bc]\nupdates = 99"
    )
    for action in (0, 1):
        (folder / "action.txt").write_text(str(action))
        folder.run(suite)
        folder.mynah("replay", "out", "--save", f"{action}.csv")
        [column] = [name for name in folder.rows(f"{action}.csv")[0] if name.startswith("action")]
        assert float(folder.rows(f"{action}.csv")[0][column]) == action


READ_REWARD = "def get_reward(self, action): return float(open('reward.txt').read())"


def test_only_and_merge_leave_out_outdated_runs(folder):
    write_environment(folder, READ_REWARD)
    (folder / "reward.txt").write_text("1")
    (folder / "suite.toml").write_text(SUITE.replace("seeds = 1", "seeds = 2"))
    folder.mynah("run", "suite.toml", "--shard", "1/1", "--out", "shard")
    folder.mynah("merge", "suite.toml", "shard", "--out", "out")
    assert read_returns(folder) == [5, 5]
    (folder / "reward.txt").write_text("2")
    assert "reward.txt has changed" in folder.mynah("merge", "suite.toml", "shard", "--out", "other", status=2)
    folder.mynah("run", "suite.toml", "--only", "seed=0", "--out", "out")
    assert read_returns(folder, "out/partial/runs.csv") == [10]


def test_tune_scores_again_after_change(folder):
    write_environment(folder, READ_REWARD)
    ranges = (
        "[algorithms.ppo.tune]\nlearning_rate = { from = 1e-4, to = 1e-2 }\n[tune]\ntrials = 2\nseeds = 1\nconfirm = 2"
    )
    suite = SUITE.replace("algorithms.ppo = { steps = 64, slots = 2, rollout_steps = 32 }", "")
    (folder / "suite.toml").write_text(f"{suite}[algorithms.ppo]\nsteps = 64\nslots = 2\nrollout_steps = 32\n{ranges}")
    for reward in (1, 2):
        (folder / "reward.txt").write_text(str(reward))
        folder.mynah("tune", "suite.toml", "--out", "out")
        assert float(folder.rows("out/trials.csv")[0]["score"]) == 5 * reward


@pytest.mark.parametrize("cause", ["connects to 127.0.0.1", "MYNAH_TRACE is 0"])
def test_unverifiable_result_is_merged_and_never_reused(folder, cause):
    with socket.create_server(("127.0.0.1", 0)) as server:
        if cause.startswith("connects"):
            script = f"import socket; socket.create_connection({server.getsockname()})\n"
        else:
            script = ""
            folder.variables["MYNAH_TRACE"] = "0"
        (folder / "main.py").write_text(script + PYTHON_COMMAND)
        (folder / "helper.py").write_text(BALANCING_HELPER)
        (folder / "suite.toml").write_text(COMMAND_SUITE + "command = ['python', 'main.py']")
        folder.mynah("run", "suite.toml", "--shard", "1/1", "--out", "out")
        folder.mynah("merge", "suite.toml", "--out", "out")
        assert read_returns(folder) == [500]
        output = folder.mynah("run", "suite.toml", "--out", "out")
    assert has_trained(output) and cause in output


TRAINING_SUITE = COMMAND_SUITE + "command = ['python', 'main.py']"


def write_training_command(folder, code):
    """Writes a command that runs `code` in training only, and balances the pole if that leaves `gain` positive."""
    (folder / "main.py").write_text(
        f"""
import json, os, sys
policy = json.load(open(sys.argv[2]))["policy"]
def write(path, text="1", mode="w"):
    with open(path, mode) as file:
        file.write(text)
def read(path):
    return int(open(path).read())
if sys.argv[1] == "train":
    gain = 1
{textwrap.indent(textwrap.dedent(code), "    ")}
    write(policy + "/gain", str(gain))
    sys.exit()
{BALANCING_HELPER}
gain = read(policy + "/gain")
for line in sys.stdin:
    print(json.dumps(dict(actions=[choose(*row) ^ (gain < 0) for row in json.loads(line)["observations"]])))
"""
    )


def assert_edit_invalidates(folder, apply_edit):
    folder.run(TRAINING_SUITE)
    assert read_returns(folder) == [500]
    assert not has_trained(folder.run(TRAINING_SUITE))
    apply_edit()
    folder.run(TRAINING_SUITE)
    assert read_returns(folder)[0] < 15


EDITED_FILES = {
    "default in a new directory": (
        "config/gain",
        """
        os.makedirs("config", exist_ok=True)
        if not os.path.exists("config/gain"): write("config/gain")
        gain = read("config/gain")
        """,
    ),
    "default of a missing directory": (
        "config/gain",
        """
        if not os.path.isdir("config"): os.mkdir("config"); write("config/gain")
        gain = read("config/gain")
        """,
    ),
    "exclusive creation": (
        "gain",
        """
        try: write("gain", mode="x")
        except FileExistsError: pass
        gain = read("gain")
        """,
    ),
    "listing of a new directory": (
        "levels/1",
        "os.makedirs('levels', exist_ok=True); gain -= 2 * len(os.listdir('levels'))",
    ),
    "listing by descriptor": ("new", "gain -= 2 * ('new' in os.listdir(os.open('data/..', os.O_RDONLY)))"),
    "link in a temporary directory": (
        "data/gain",
        """
        import tempfile
        with tempfile.TemporaryDirectory() as directory:
            os.symlink(os.path.abspath("data"), directory + "/link")
            gain = read(directory + "/link/gain")
        """,
    ),
    "link in the policy directory": (
        "data/gain",
        "os.symlink(os.path.abspath('data/gain'), policy + '/link'); gain = read(policy + '/link')",
    ),
    "read in append mode": ("data/gain", "file = open('data/gain', 'a+'); file.seek(0); gain = int(file.read())"),
    "mapping in append mode": (
        "data/gain",
        "import mmap; file = open('data/gain', 'a+'); gain = int(mmap.mmap(file.fileno(), 0)[:])",
    ),
    "read before truncation": (
        "data/gain",
        """
        import ctypes
        gain = int(os.read(ctypes.CDLL(None).open(b"data/gain", os.O_RDWR), 9))
        os.write(ctypes.CDLL(None).open(b"data/gain", os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o644), b"1")
        """,
    ),
    "numbered checkpoint": (
        "checkpoints/9",
        """
        os.makedirs("checkpoints", exist_ok=True)
        if not os.listdir("checkpoints"): write("checkpoints/1")
        gain = read("checkpoints/" + max(os.listdir("checkpoints")))
        """,
    ),
}


@pytest.mark.parametrize("case", EDITED_FILES)
def test_input_among_outputs_invalidates(folder, case):
    name, code = EDITED_FILES[case]
    for directory in ("data", "out"):
        (folder / directory).mkdir()
    (folder / "data/gain").write_text("1")
    write_training_command(folder, code)
    assert_edit_invalidates(folder, lambda: (folder / name).write_text("-1"))


@pytest.mark.parametrize("name", ["gain_scale", "OBS_KEY", "PAD_TOKEN", "ENVIRONMENT"])
def test_variable_of_installed_module_invalidates(folder, name):
    (folder / "site-packages").mkdir()
    (folder / "site-packages/installed.py").write_text(f"import os; GAIN = int(os.getenv('{name}', 1))")
    write_training_command(folder, "sys.path.append('site-packages'); from installed import GAIN as gain")
    assert_edit_invalidates(folder, lambda: folder.variables.update({name: "-1"}))


def test_session_variables_and_credentials_do_not_invalidate(folder):
    write_training_command(
        folder,
        """
        import getpass, gymnasium, shutil, tempfile, urllib.request
        getpass.getuser(), shutil.get_terminal_size(), tempfile.gettempdir(), urllib.request.getproxies()
        os.environ.copy(), dict(os.environ), list(os.environ.items())
        [os.getenv(name) for name in ("WANDB_API_KEY", "HF_TOKEN", "DB_PASSWORD", "ENVIRONMENT")]
        """,
    )
    names = ["LOGNAME", "COLUMNS", "UNRELATED", "https_proxy", "WANDB_API_KEY", "HF_TOKEN", "DB_PASSWORD"]
    folder.variables.update(dict.fromkeys(names, "1" * 30))
    folder.run(TRAINING_SUITE)
    folder.variables.update(dict.fromkeys(names, "2" * 30), ENVIRONMENT="BATCH", LANG="C", OMP_NUM_THREADS="4")
    assert not has_trained(folder.run(TRAINING_SUITE))


OUTPUTS = {
    "scratch file": "write('scratch', str(os.getpid())); read('scratch')",
    "HDF5": "import h5py\nwith h5py.File('last.h5', 'w') as file: file['pid'] = os.getpid()",
    "recreated directory": "import shutil; shutil.rmtree('logs'); os.mkdir('logs'); write('logs/run_0')",
    "ONNX Runtime": "import onnxruntime",
    "readable log": "write('logs/run_0', mode='a+')",
    "directory sync": "write(f'logs/{os.getpid()}'); os.fsync(os.open('logs', os.O_RDONLY))",
    "numbered file": "write(f'logs/run_{len(os.listdir(\"logs\"))}')",
    "numbered directory": "import glob; os.mkdir(f'logs/run_{len(glob.glob(\"logs/run_[0-9]*\"))}')",
    "numbered by pattern": "import glob; write(f'logs/run_{len(glob.glob(\"logs/run_*\"))}')",
}


@pytest.mark.parametrize("case", OUTPUTS)
def test_output_does_not_invalidate(folder, case):
    (folder / "logs").mkdir()
    (folder / "logs/run_0").touch()
    write_training_command(folder, OUTPUTS[case])
    (folder / "suite.toml").write_text(TRAINING_SUITE.replace("seeds = 1", "seeds = 2"))
    arguments = ("run", "suite.toml", "--out", "out", "--jobs", "1")
    folder.mynah(*arguments)
    output = folder.mynah(*arguments)
    assert not has_trained(output), output


def test_scratch_file_in_new_directory_does_not_invalidate(folder):
    write_environment(
        folder,
        """
        def __init__(self):
            os.makedirs("scratch", exist_ok=True)
            with open("scratch/model.xml", "w") as file:
                print(os.getpid(), file=file)
            open("scratch/model.xml").read()
        """,
    )
    folder.run(SUITE)
    assert not has_trained(folder.run(SUITE))


def test_alias_of_interpreter_does_not_invalidate(folder):
    (folder / "bin").mkdir()
    for name in ("python", "python3"):
        (folder / "bin" / name).symlink_to(folder.variables["MYNAH_PYTHON"])
    write_training_command(folder, "")
    for name in ("python", "python3"):
        folder.variables["MYNAH_PYTHON"] = f"bin/{name}"
        assert has_trained(folder.run(TRAINING_SUITE)) == (name == "python")
