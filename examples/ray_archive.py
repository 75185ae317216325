"""Enhance an archive of photos on a Ray cluster whose machines share a file system.

pip install 'ray[data]'
python examples/ray_archive.py ARCHIVE RESULTS
"""

import sys
from pathlib import Path

import ray

from edge_enhance import EnhanceError, Enhancer, enhance_file

archive, results = (Path(name).absolute() for name in sys.argv[1:])
enhancer = Enhancer(threads=1)  # It is pickled to the workers, and Ray gives each task one core.


def enhance(row):
    output = results / row["item"]
    output.parent.mkdir(parents=True, exist_ok=True)
    try:
        enhance_file(enhancer, archive / row["item"], output)
    except EnhanceError as error:
        return {"failure": str(error)}
    return {"failure": ""}


photos = (path for path in archive.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png", ".tif", ".tiff"))
names = [str(path.relative_to(archive)) for path in photos]
# Outputs appear whole or not at all, so one that exists is done.
waiting = [name for name in names if not (results / name).exists()]
failures = [row["failure"] for row in ray.data.from_items(waiting).map(enhance).iter_rows()] if waiting else []
sys.exit("\n".join(filter(None, failures)) or 0)
