"""Coverage-guided fuzzing of each property with atheris: `make fuzz`."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["nbmilter"]):
    from tests.fuzz.properties import FRAGMENTS, PROPERTIES


def fuzz(holds, seconds):
    words = "".join('"' + "".join(f"\\x{byte:02x}" for byte in it) + '"\n' for it in FRAGMENTS)
    with tempfile.NamedTemporaryFile("w") as dictionary:
        dictionary.write(words)
        dictionary.flush()
        findings = Path(tempfile.gettempdir()) / f"nbmilter-{holds.__name__}-"
        options = {"max_total_time": seconds, "dict": dictionary.name, "artifact_prefix": findings}
        flags = [f"-{name}={value}" for name, value in options.items()]
        atheris.Setup(
            [sys.argv[0], *flags, "-timeout=2", "-verbosity=0", "-print_final_stats=1"], holds
        )
        atheris.Fuzz()


def main():
    by_name = {holds.__name__: holds for holds in PROPERTIES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=by_name)
    parser.add_argument("--seconds", type=int, default=60, help="for each property")
    options = parser.parse_args()
    if options.only:
        fuzz(by_name[options.only], options.seconds)
    # The fuzzer ends its process, so each property gets its own.
    for name in by_name:
        command = [sys.executable, "-m", __spec__.name, "--only", name]
        subprocess.run([*command, "--seconds", str(options.seconds)], check=True)


if __name__ == "__main__":
    main()
