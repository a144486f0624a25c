"""Lists the libraries of the environment that runs this, each with the licence that it declares."""

import re
import sys
from importlib.metadata import Distribution, distributions

_LICENCE_FILE = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)


def _declared(library: Distribution) -> str:
    metadata = library.metadata
    classifiers = [
        it.rpartition(" :: ")[2]
        for it in metadata.get_all("Classifier", [])
        if it.startswith("License ::")
    ]
    # The oldest field is free text, and may hold the whole licence.
    first_line = metadata.get("License", "").strip().partition("\n")[0]
    return metadata.get("License-Expression") or "; ".join(classifiers) or first_line


if __name__ == "__main__":
    for library in sorted(distributions(), key=lambda it: it.name.lower()):
        if library.name == "nbmilter":
            continue
        texts = [it for it in library.files or [] if _LICENCE_FILE.search(str(it))]
        licence = _declared(library)
        if not (licence or texts):
            sys.exit(f"{library.name} names no licence, so it cannot be shipped")
        print(f"\n{library.name} {library.version}: {licence or 'see the text'}")
        for text in texts:
            print(f"    {text}")
