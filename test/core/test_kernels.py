import os
import subprocess
import sys


def test_cache_is_invalidated_by_a_change_to_a_subroutine_in_another_file(tmp_path):
    imports = "from ddcrp_proposals_ros.core.kernels import kernel, subroutine\n"
    caller = "from ddcrp_proposals_ros_callee import callee\n@kernel\ndef caller():\n    return callee()\n"
    (tmp_path / "ddcrp_proposals_ros_caller.py").write_text(imports + caller)
    command = [sys.executable, "-B", "-c", "from ddcrp_proposals_ros_caller import caller; print(caller())"]
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    for expected in (1, 2):
        (tmp_path / "ddcrp_proposals_ros_callee.py").write_text(
            f"{imports}@subroutine\ndef callee(): return {expected}"
        )
        assert int(subprocess.check_output(command, cwd=tmp_path, env=environment)) == expected
