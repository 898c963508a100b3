#!/usr/bin/env python3
"""Builds one platform's wheel, npm packages and archive, which all hold the same binary.

It needs cargo, maturin and npm on the PATH.
"""

import argparse
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

import notices
from notices import output_of

ROOT = Path(__file__).resolve().parent.parent
NAME = "countersign-bin"
SYSTEMS = ("linux", "darwin")
# From Rust's names to Node's.
PROCESSORS = {"x86_64": "x64", "aarch64": "arm64"}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", help="a Rust target for Linux or macOS (default: this machine's)")
    parser.add_argument("--binary", type=Path, help="pack this binary, and compile nothing (default: a release build)")
    parser.add_argument("--out", type=Path, default=ROOT / "dist", help="where the packages go (default: dist)")
    parser.add_argument("--repository", help="the URL of the source, which npm needs for trusted publishing")
    arguments = parser.parse_args()
    arguments.triple = arguments.target or output_of("rustc", "--print", "host-tuple")
    processor, _, system, *_ = arguments.triple.split("-") + ["", ""]
    if system not in SYSTEMS or processor not in PROCESSORS:
        parser.error(f"there are no packages for {arguments.triple}, only for Linux and macOS on x86_64 and aarch64")
    if arguments.binary and not arguments.binary.is_file():
        parser.error(f"{arguments.binary} does not exist: build it first, or leave out --binary")
    arguments.system, arguments.processor = system, PROCESSORS[processor]
    arguments.binary = arguments.binary and arguments.binary.resolve()
    arguments.out = arguments.out.resolve()
    return arguments


def prebuilt_environment(binary, crate):
    """The variables that make maturin take `binary` for the result of its build."""
    artifact = {
        "reason": "compiler-artifact",
        "package_id": crate["id"],
        "manifest_path": crate["manifest_path"],
        "target": next(target for target in crate["targets"] if target["kind"] == ["bin"]),
        "profile": {"opt_level": "0", "debuginfo": 0, "debug_assertions": True, "overflow_checks": True, "test": False},
        "features": [],
        "filenames": [str(binary)],
        "executable": str(binary),
        "fresh": True,
    }
    return {"CARGO": str(ROOT / "packaging/prebuilt-cargo"), "PREBUILT_ARTIFACT": json.dumps(artifact)}


def build_wheel(arguments, crate, scratch):
    command = ["maturin", "build", "--release", "--out", scratch / "wheel"]
    environment = dict(os.environ)
    if arguments.target:
        command += ["--target", arguments.target]
    if arguments.triple.endswith("-musl"):
        # The binary is static, so one wheel serves both glibc and musl.
        command += ["--compatibility", "manylinux2014", "musllinux_1_1"]
    if arguments.binary:
        # maturin moves the file that it packs, so it gets a copy.
        copy = scratch / "countersign"
        subprocess.run(["strip", "-o", copy, arguments.binary], check=True)
        environment.update(prebuilt_environment(copy, crate))
    subprocess.run(command, check=True, env=environment)
    [wheel] = (scratch / "wheel").glob("*.whl")
    return Path(shutil.copy(wheel, arguments.out))


def folder_with_licences(folder):
    folder.mkdir()
    for file in [ROOT / "packaging/README.md", *ROOT.glob("LICENSE-*"), *ROOT.glob("THIRD-PARTY-*")]:
        shutil.copy(file, folder)
    return folder


def extract_binary(wheel, folder):
    with zipfile.ZipFile(wheel) as archive:
        [member] = [name for name in archive.namelist() if name.endswith("/scripts/countersign")]
        (folder / "countersign").write_bytes(archive.read(member))
    (folder / "countersign").chmod(0o755)


def pack_for_npm(folder, arguments, crate, fields):
    manifest = {key: crate[key] for key in ("version", "description", "license")} | fields
    if arguments.repository:
        manifest["repository"] = {"type": "git", "url": f"git+{arguments.repository}.git"}
    (folder / "package.json").write_text(json.dumps(manifest, indent=2) + "\n")
    subprocess.run(["npm", "pack", "--loglevel=warn", "--pack-destination", arguments.out], check=True, cwd=folder)


def pack_launcher(arguments, crate, scratch):
    folder = folder_with_licences(scratch / "launcher")
    # It holds nobody else's code, and is the same on every platform.
    for file in folder.glob("THIRD-PARTY-*"):
        file.unlink()
    shutil.copy(ROOT / "packaging/npm/countersign.js", folder)
    platforms = [f"{NAME}-{system}-{processor}" for system in SYSTEMS for processor in PROCESSORS.values()]
    fields = {
        "name": NAME,
        "keywords": crate["keywords"],
        "bin": {"countersign": "countersign.js"},
        "engines": {"node": ">=18"},
        "optionalDependencies": dict.fromkeys(platforms, crate["version"]),
    }
    pack_for_npm(folder, arguments, crate, fields)


def main():
    arguments = parse_arguments()
    arguments.out.mkdir(parents=True, exist_ok=True)
    os.chdir(ROOT)
    metadata = json.loads(
        output_of("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", arguments.triple)
    )
    crate = next(package for package in metadata["packages"] if package["name"] == "countersign-cli")
    # They go beside pyproject.toml, since a wheel's licence files must lie in the project.
    notices.write(metadata, arguments.triple, ROOT)

    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        wheel = build_wheel(arguments, crate, scratch)

        folder = folder_with_licences(scratch / f"countersign-{crate['version']}-{arguments.triple}")
        extract_binary(wheel, folder)
        with tarfile.open(arguments.out / f"{folder.name}.tar.gz", "w:gz", compresslevel=6) as archive:
            archive.add(folder, folder.name)

        fields = {
            "name": f"{NAME}-{arguments.system}-{arguments.processor}",
            "os": [arguments.system],
            "cpu": [arguments.processor],
            # Yarn would otherwise keep the binary in a zip file, where it cannot run.
            "preferUnplugged": True,
        }
        pack_for_npm(folder, arguments, crate, fields)
        pack_launcher(arguments, crate, scratch)


if __name__ == "__main__":
    main()
