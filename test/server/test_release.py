"""META.json describes the files that a release holds."""

import json
import re

from cluster import ROOT

META = json.loads((ROOT / "META.json").read_text())


def test_meta_has_what_pgxn_requires():
    assert {"name", "version", "abstract", "maintainer", "license", "provides"} <= META.keys()
    assert META["meta-spec"]["version"] == "1.0.0"
    assert re.fullmatch(r"\d+\.\d+\.\d+", META["version"])


def test_versions_agree(db):
    installed = """SELECT name, default_version FROM pg_available_extensions
                   WHERE starts_with(name, 'metricdb')"""
    provided = {name: extension["version"] for name, extension in META["provides"].items()}
    assert provided == dict(db.rows(installed))
    assert set(provided.values()) == {META["version"]}
    assert all((ROOT / extension["file"]).is_file() for extension in META["provides"].values())
