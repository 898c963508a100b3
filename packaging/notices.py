"""Collects the licences and notices of the code that is linked into the binary."""

import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

NOTICE_NAME = re.compile(r"(licen[cs]e|unlicense|copying|copyright|notice)", re.IGNORECASE)
SOURCE_SUFFIXES = {".rs", ".py", ".sh", ".yml", ".toml"}
# Debian's and Ubuntu's `musl-tools`, which a static build needs anyway, brings this file.
MUSL_NOTICE = Path("/usr/share/doc/musl/copyright")


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def linked_crates(metadata, target):
    """Other people's crates in the binary. Macros and build scripts leave none of their code in it."""
    tree = output_of(
        "cargo", "tree", "--locked", "--package", "countersign-cli", "--target", target,
        "--edges", "normal,no-proc-macro", "--prefix", "none", "--color", "never",
    )
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    return [
        crate
        for crate in metadata["packages"]
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked
    ]


def texts_of(crate, rust_documents):
    """The crate's notices, with those of any code that it has copied in."""
    texts = []
    for file in sorted(Path(crate["manifest_path"]).parent.rglob("*")):
        if NOTICE_NAME.match(file.name) and file.suffix not in SOURCE_SUFFIXES and file.is_file():
            texts.append(file.read_text("utf-8", "replace"))
    if texts:
        return texts
    # A crate that ships no licence file gets Rust's copy of the text of a licence that it offers.
    for name in crate["license"].split(" OR "):
        standard_text = rust_documents / "licenses" / f"{name}.txt"
        if standard_text.is_file():
            return [standard_text.read_text("utf-8")]
    raise SystemExit(f"{crate['name']} ships no licence file: add the text for `{crate['license']}` in {__file__}")


def write(metadata, target, folder):
    """Writes the THIRD-PARTY files into `folder`."""
    rust_documents = Path(output_of("rustc", "--print", "sysroot")) / "share/doc/rust"
    shutil.copyfile(rust_documents / "COPYRIGHT-library.html", folder / "THIRD-PARTY-RUST.html")

    parts = ["Countersign links in these crates, and Rust's standard library (see THIRD-PARTY-RUST.html).\n"]
    covered_by = defaultdict(list)
    for crate in linked_crates(metadata, target):
        title = f"{crate['name']} {crate['version']}"
        details = [crate["license"], crate["repository"], *crate["authors"]]
        parts.append(f"{title}: {', '.join(filter(None, details))}")
        for text in texts_of(crate, rust_documents):
            covered_by[text.strip()].append(title)
    if target.endswith("-musl"):
        covered_by[MUSL_NOTICE.read_text("utf-8")].append("musl, the C library")
    for text, titles in covered_by.items():
        parts.append(f"\n{'=' * 80}\nFor {', '.join(dict.fromkeys(titles))}:\n\n{text}")
    (folder / "THIRD-PARTY-NOTICES.txt").write_text("\n".join(parts) + "\n", "utf-8")
