"""The fault campaign. It exits with 1 if a promise is broken, and then keeps its folder for study."""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from bench.chaos.audit import PROMISES
from bench.chaos.campaign import EXERCISED, FEATURES, FULL_KILLS, Plan, run_campaign
from tests.support.environment import clean_environment

parser = argparse.ArgumentParser(prog="python -m bench.chaos", description=__doc__)
parser.add_argument("--kills", type=int, default=FULL_KILLS)
parser.add_argument("--servers", type=int, default=1, help="processes on the one store")
parser.add_argument("--postgres", action="store_true", help="on a PostgreSQL that it starts, stops and crashes")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--no-fence", dest="fence", action="store_false", help="shows that the campaign can fail")
parser.add_argument("--settle-seconds", type=float, default=120, help="allowed for work to end after the last fault")
parser.add_argument(
    "--scenarios-per-kill", type=int, default=0, help="a kill waits for them, so a slow machine does no less work"
)
options = parser.parse_args()

folder, began = Path(tempfile.mkdtemp(prefix="skerry-chaos-")), time.monotonic()
environment = clean_environment(folder)
os.environ.clear()
os.environ.update(environment)
print(f"{options.kills} kills of {options.servers} server(s), seed {options.seed}, in {folder}", flush=True)
witness = run_campaign(Plan(folder, **vars(options)))

for name, count in sorted(witness.counts.items()):
    print(f"{count:>8,}  {name}")
promises = (*PROMISES, *(feature.PROMISE for feature in FEATURES))
for promise in (*promises, EXERCISED) if options.kills >= FULL_KILLS else promises:
    details = [detail for broken, detail in witness.violations if broken == promise]
    print(f"BROKEN {len(details)} times: {promise}" if details else f"held: {promise}", *details[:5], sep="\n    ")
print(f"Took {time.monotonic() - began:.0f} s.")
if witness.violations:
    sys.exit(1)
shutil.rmtree(folder)
