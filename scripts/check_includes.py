"""Checks that each folder of src includes only itself and the folders before it, and that only
src/pg includes PostgreSQL's headers.

    check_includes.py SOURCE_FOLDER SERVER_INCLUDE_FOLDER
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder stands for its subfolders too, unless they are listed.
ORDER = [
    "base",
    "metric",
    "storage",
    "sketch",
    "tree/page",
    "tree/cluster",
    "tree/build",
    "tree/change",
    "tree/search",
    "tree/inspect",
    "pg/bridge",
    "pg/ops",
    "pg/am",
    "pg/planner",
    "pg/exec",
    "pg",
]

# Highway includes a kernel's file once for each instruction set, through HWY_TARGET_INCLUDE.
INCLUDE = re.compile(r'\s*#\s*(?:include|define HWY_TARGET_INCLUDE)\s*["<]([^">]+)[">]')


def layer_of(file: Path) -> int | None:
    """The place in ORDER of a file, whose path is relative to src."""
    folders = [folder.as_posix() for folder in file.parents]
    listed = next((folder for folder in folders if folder in ORDER), None)
    if listed is None or (listed == "pg" and folders[0] != "pg"):
        return None
    return ORDER.index(listed)


def faults_in(file: Path, source: Path, server: Path) -> Iterator[str]:
    layer = layer_of(file.relative_to(source))
    if layer is None:
        yield f"{file}: its folder is not in the order of {Path(__file__).name}"
        return
    for number, line in enumerate(file.read_text().splitlines(), 1):
        include = INCLUDE.match(line)
        if not include:
            continue
        header = Path(include[1])
        place = f"{file}:{number}: {header}"
        if ".." in header.parts:
            yield f"{place} must be named from {source}"
        elif (source / header).is_file():
            if (layer_of(header) or 0) > layer:
                yield f"{place} is in a folder that comes after {ORDER[layer]}"
        elif (server / header).is_file() and not ORDER[layer].startswith("pg"):
            yield f"{place} is PostgreSQL's, and only pg may include it"


def main(source: Path, server: Path) -> int:
    if not (server / "postgres.h").is_file():
        sys.exit(f"PostgreSQL's headers are not in {server}")
    files = sorted(file for file in source.rglob("*") if file.suffix in (".h", ".cpp"))
    faults = [fault for file in files for fault in faults_in(file, source, server)]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
