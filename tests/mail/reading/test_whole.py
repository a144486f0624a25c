import subprocess
import sys


def modules_after(program):
    command = [sys.executable, "-c", f"import sys; {program}; print(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, check=True, text=True).stdout.split())


def test_a_stored_extract_loads_without_the_reader():
    loaded = modules_after("from nbmilter.mail.extract import *; unpack(pack(Extract()))")

    assert not loaded & {"numpy", "selectolax", "nbmilter.mail.reading.parts"}
