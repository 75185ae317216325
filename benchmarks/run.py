"""Speed and memory, beside the peers: python benchmarks/run.py [SECTION]... Nothing else should be running."""

import argparse
import tempfile
from pathlib import Path

import calls
import efficiency
import jobs
import linked
import live
from measuring import describe_machine

SECTIONS = {
    "default": calls.default_path,
    "exact": calls.exact_path,
    "live": calls.live_recad,
    "linked": linked.linked,
    "memory": calls.memory,
    "start": jobs.start_up,
    "video": jobs.video,
    "folder": jobs.folder,
    "photo": jobs.large_photo,
    "relay": live.relay,
    "restarts": live.restarts,
    "blocked": live.blocked,
    "eei": efficiency.measuring_costs,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    chosen = parser.parse_args().sections or list(SECTIONS)
    if set(chosen) - set(SECTIONS):
        parser.error(f"the sections are {', '.join(SECTIONS)}")
    print(describe_machine())
    for name in chosen:
        print(f"\n{SECTIONS[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            SECTIONS[name](Path(scratch))
