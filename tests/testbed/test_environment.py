import os
import shutil
import subprocess
import sys

from testbed import HERE, ROOT


def test_a_failed_install_ends_in_a_plain_message_and_is_not_taken_for_done(tmp_path):
    shutil.copytree(HERE, tmp_path / "testbed", ignore=shutil.ignore_patterns("weights"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (tmp_path / "host" / "comfy").mkdir(parents=True)
    (tmp_path / "host" / "comfy" / "samplers.py").touch()
    (tmp_path / "host" / "requirements.txt").write_text("not a requirement")
    command = [sys.executable, "-m", "testbed", "setup", "--comfyui=host"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PIP_NO_INDEX": "1"}, capture_output=True, text=True)
    assert done.returncode == 1 and "not a requirement" in done.stderr and "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith("Setting up failed")
    (environment,) = (tmp_path / ".cache").iterdir()
    assert not (environment / "installed").exists()
