"""Short forms of `make chaos`."""

import re
import subprocess
import sys

from tests.support.server import ROOT


def bench(module, *arguments):
    done = subprocess.run([sys.executable, "-m", module, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def campaign(*arguments):
    """Its kills keep step with the load, so that what it covers does not depend on the machine's speed."""
    return bench("bench.chaos", *arguments, "--scenarios-per-kill", "5", "--settle-seconds", "300")


def test_every_promise_holds_through_a_short_campaign_on_two_servers():
    report = campaign("--kills", "15", "--servers", "2")
    load = ["runs that ended completed", "unsafe tool calls", "approvals asked", "workflow nodes finished"]
    faults = ["kills", "streams resumed", "write failed", "message came twice", "model (failed|cut off|stalled)"]
    features = ["users' runs", "staff replies", "budgeted runs", "site syncs", "kills during a run with client tools"]
    for happened in [*load, "triggered runs", *features, *faults]:
        assert re.search(rf"[1-9][\d,]*  {happened}\n", report), report


def test_every_promise_holds_on_three_servers_through_restarts_of_their_postgres():
    report = campaign("--kills", "8", "--servers", "3", "--postgres")
    for happened in ["runs that ended completed", "unsafe tool calls", "database crashes", "database restarts"]:
        assert re.search(rf"[1-9][\d,]*  {happened}\n", report), report


def test_a_full_disk_gives_503_and_loses_nothing():
    assert "accepted runs completed" in bench("bench.chaos.disk")


def test_input_past_each_limit_is_refused_under_a_memory_cap():
    assert re.search(r"(\d+) of \1 were refused", bench("bench.chaos.limits"))
