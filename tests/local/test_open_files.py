import resource
import sys

import psutil
import pytest

from tests.support.server import SKERRY, Server


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows another process's limits")
def test_a_shells_low_limit_on_open_files_does_not_limit_streams(tmp_path):
    with Server(
        tmp_path, {"SKERRY_MODEL": "openai/unused"}, command=("sh", "-c", 'ulimit -Sn 256 && exec "$@"', "sh", SKERRY)
    ) as server:
        allowed, most = psutil.Process(server.process.pid).rlimit(resource.RLIMIT_NOFILE)

    assert allowed == min(most, 10_240)
