#!/usr/bin/env python3
"""The licences of the crates that a Linux build of hardloop can contain, with any features.

`check` fails if one cannot be shipped in a closed product. `notices` prints their texts.
"""

import argparse
import ast
import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

Crate = dict[str, Any]

PERMISSIVE = {
    "Apache-2.0",
    "Apache-2.0 WITH LLVM-exception",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "CDLA-Permissive-2.0",
    "ISC",
    "MIT",
    "Unicode-3.0",
    "Zlib",
}
# Zenoh brings it. Its terms reach only its own files, which are used unchanged.
EXCEPTIONS = {"option-ext": "MPL-2.0"}
TARGETS = (
    "x86_64-unknown-linux-gnu",
    "aarch64-unknown-linux-gnu",
    "armv7-unknown-linux-gnueabihf",
)
# The licences of C libraries that these crates carry in a subfolder.
BUNDLED_NOTICES = {"lz4-sys": ["liblz4/lib/LICENSE"], "zstd-sys": ["zstd/LICENSE"]}
NOTICE_FILE = re.compile("licen[cs]e|copying|copyright|notice", re.IGNORECASE)


def is_permissive(expression: str) -> bool:
    """Whether permissive licences alone can satisfy an SPDX expression."""

    def holds(node: ast.expr) -> bool:
        if isinstance(node, ast.BoolOp):
            return (all if isinstance(node.op, ast.And) else any)(map(holds, node.values))
        return isinstance(node, ast.Constant) and node.value in PERMISSIVE

    def as_python(word: re.Match[str]) -> str:
        return word[0].lower() if word[0] in ("AND", "OR") else repr(word[0])

    # Older crates write `/` for OR.
    python = re.sub(r"[^\s()]+( WITH [^\s()]+)?", as_python, expression.replace("/", " OR "))
    try:
        return holds(ast.parse(python.strip(), mode="eval").body)
    except SyntaxError:
        return False


def dependencies(manifest: Path) -> list[Crate]:
    """Every third-party crate that the package needs, except those that only its tests need."""
    command = ["cargo", "metadata", "--quiet", "--locked", "--format-version=1", "--all-features"]
    command += [f"--manifest-path={manifest}", *(f"--filter-platform={it}" for it in TARGETS)]
    metadata = json.loads(subprocess.check_output(command))
    edges = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    needed, waiting = set(), [metadata["resolve"]["root"]]
    while waiting:
        for edge in edges[waiting.pop()]:
            if edge["pkg"] not in needed and any(it["kind"] != "dev" for it in edge["dep_kinds"]):
                needed.add(edge["pkg"])
                waiting.append(edge["pkg"])
    needed -= set(metadata["workspace_members"])
    return [crate for crate in metadata["packages"] if crate["id"] in needed]


def label(crate: Crate) -> str:
    return f"{crate['name']} {crate['version']} ({(crate['license'] or 'none stated').strip()})"


def check(crates: list[Crate]) -> None:
    refused = [
        label(crate)
        for crate in crates
        if not is_permissive(crate["license"] or "")
        and (crate["name"], crate["license"]) not in EXCEPTIONS.items()
    ]
    if refused:
        sys.exit(f"error: these licences are not on the list: {', '.join(refused)}")
    print(f"The licences of all {len(crates)} crates are on the list.")


def notices(crates: list[Crate]) -> None:
    """Prints each text once, under the crates that carry it."""
    crates_by_text = defaultdict(list)
    for crate in crates:
        folder = Path(crate["manifest_path"]).parent
        files = sorted(it for it in folder.iterdir() if it.is_file() and NOTICE_FILE.match(it.name))
        files += [folder / name for name in BUNDLED_NOTICES.get(crate["name"], [])]
        texts = [file.read_text("utf-8", errors="replace").strip() for file in files]
        authors = ", ".join(crate["authors"]) or "the crate's authors"
        for text in texts or [f"By {authors}. The crate has no licence file."]:
            crates_by_text[text].append(label(crate))
    print("hardloop is built from some or all of these Rust crates, unchanged.")
    for text, labels in crates_by_text.items():
        print("", 80 * "=", *labels, 80 * "-", text, sep="\n")


if __name__ == "__main__":
    actions = {"check": check, "notices": notices}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=actions)
    parser.add_argument("--manifest", type=Path, default=Path(__file__).parent / "../Cargo.toml")
    arguments = parser.parse_args()
    actions[arguments.action](dependencies(arguments.manifest))
