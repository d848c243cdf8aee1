"""Code that a results directory names runs only with --allow-exec."""

import hashlib
import json
import shutil

import gymnasium
from bridge_support import COMMAND_SUITE, SUITE, has_trained, write_environment

CREATE_MARKER = "open('executed', 'w').close()\n"
MARKING_COMMAND = """command = ["sh", "-c", 'touch executed; while read -r line; do echo {\\"actions\\":[0]}; done']"""
ONE_EPISODE_SUITE = COMMAND_SUITE.replace("episodes = 2", "episodes = 1")
CART_POLE_SUITE = SUITE.replace("custom:Custom-v0", "CartPole-v1")


def edit_manifest(folder, edit_cell):
    manifest = json.loads((folder / "out/manifest.json").read_text())
    edit_cell(manifest["suite"]["cells"][0])
    (folder / "out/manifest.json").write_text(json.dumps(manifest))


def assert_refuses_then_runs(folder, description):
    for arguments in (["verify", "out"], ["replay", "out", "--save", "episode.csv"]):
        (folder / "executed").unlink()
        output = folder.mynah(*arguments, status=2)
        assert description in output and "--allow-exec" in output
        folder.mynah("report", "out")
        folder.mynah("export", "out", "--format", "tensorboard")
        assert not (folder / "executed").exists()
        folder.mynah(*arguments, "--allow-exec")
        assert (folder / "executed").exists()
    assert "only if you trust" in (folder / "out/report.md").read_text()


def test_module_requires_flag(folder):
    write_environment(folder, module_code=CREATE_MARKER)
    folder.run(SUITE.replace("points = 0", "points = 1"))
    assert_refuses_then_runs(folder, 'the Python module "custom"')
    folder.mynah("replay", "out", "--env", "gym:custom:Custom-v0", "--save", "named.csv")


def test_command_requires_flag(folder):
    folder.run(ONE_EPISODE_SUITE.replace("points = 0", "points = 1\ncurves.episodes = 1") + MARKING_COMMAND)
    assert_refuses_then_runs(folder, 'the command ["sh","-c","touch executed;')


def test_each_manifest_field_is_checked_and_escaped(folder):
    folder.run(CART_POLE_SUITE)
    original = (folder / "out/manifest.json").read_text()
    command = {"name": "command", "settings": {"command": ["touch", "executed", "\x1b[2K\u202e\x9b"]}}
    manner = {"actions": "sampled", "noise": 0}
    expert = {"label": "e", "kind": "rl", "origin": {"trained": {"algorithm": command, "seed": 0, "manner": manner}}}
    for fields in [
        {"retrain": {"label": "r", **command}},
        {"expert": expert},
        {"also_in": [{"label": "a", "name": "gym:os:CartPole-v1", "settings": {}}]},
        {"env": {"label": "custom", "name": "gym:GymV26Environment-v0", "settings": {}}},
        {"env": {"label": "custom", "name": "gym:Hopper-v4", "settings": {"kwargs": {"xml_file": "./model.xml"}}}},
    ]:
        (folder / "out/manifest.json").write_text(original)
        edit_manifest(folder, lambda cell, fields=fields: cell.update(fields))
        output = folder.mynah("verify", "out", status=2)
        assert "--allow-exec" in output and output.replace("\n", "").isprintable(), fields
    assert not (folder / "executed").exists()


def test_gymnasium_ids_need_no_flag(folder):
    folder.run(CART_POLE_SUITE)
    # A run with no seeds is checked and never opened.
    env_ids = [env_id for env_id in gymnasium.registry if not env_id.startswith("GymV")]
    envs = [{"label": env_id, "name": f"gym:{env_id}", "settings": {}} for env_id in env_ids]
    edit_manifest(folder, lambda cell: cell.update(also_in=envs, seeds=[]))
    assert "--allow-exec" not in folder.mynah("verify", "out", status=1)


def test_stored_policy_cannot_substitute_command(folder):
    folder.run(ONE_EPISODE_SUITE + MARKING_COMMAND)
    [command_policy] = (folder / "out/runs").glob("train-*/policy.cbor")
    forged = command_policy.read_bytes()
    shutil.rmtree(folder / "out")
    (folder / "executed").unlink()

    suite = ONE_EPISODE_SUITE + "command = ['sh', '-c', 'while read -r line; do echo {\\\"actions\\\":[1]}; done']"
    folder.run(suite)
    [policy] = (folder / "out/runs").glob("train-*/policy.cbor")
    hashes = [hashlib.sha256(contents).hexdigest() for contents in (policy.read_bytes(), forged)]
    policy.write_bytes(forged)
    (folder / "out/runs.csv").write_text((folder / "out/runs.csv").read_text().replace(*hashes))
    edit_manifest(folder, lambda cell: cell["algorithm"].update(name="bc"))
    assert "touch executed" in folder.mynah("replay", "out", "--save", "episode.csv", status=2)

    head, _, tail = (policy.parent / "record.json").read_text().replace(*hashes).partition('"record":')
    record = tail.rpartition(',"sha256":')[0]
    checksum = hashlib.sha256(record.encode()).hexdigest()
    (policy.parent / "record.json").write_text(f'{head}"record":{record},"sha256":"{checksum}"}}')
    shutil.copytree(policy.parent, folder / "downloaded/runs" / policy.parent.name)
    code = json.loads((folder / "out/manifest.json").read_text())["code"]
    (folder / "downloaded/shard.json").write_text(json.dumps({"code": code}))
    shutil.rmtree(folder / "out")
    folder.mynah("merge", "suite.toml", "downloaded", "--out", "out", status=2)
    output = folder.run(suite)
    assert not (folder / "executed").exists() and has_trained(output)


def test_working_and_results_directories_shadow_no_library(folder):
    folder.run(CART_POLE_SUITE)
    write_environment(folder, module_code="import wave, mimetypes, helper")
    (folder / "helper.py").touch()
    names = ["random", "__future__", "json", "wave", "winreg", "sitecustomize", "numpy", "gymnasium", "cloudpickle"]
    for directory in (folder.path, folder / "out"):
        for name in names:
            (directory / f"{name}.py").write_text(f"open({str(folder / 'executed')!r}, 'w').close()")
    manifest = json.loads((folder / "out/manifest.json").read_text())
    manifest["suite"]["folder"] = "."
    (folder / "out/manifest.json").write_text(json.dumps(manifest))
    folder.variables["PYTHONPATH"] = "."
    assert "identical: 1" in folder.mynah("verify", "out")
    folder.mynah("replay", "out", "--save", "episode.csv")
    folder.mynah("demos", "info", "episode.csv", "--env", "gym:CartPole-v1")
    folder.mynah("list", "gym:custom:Custom-v0")
    assert not (folder / "executed").exists()
