import hashlib
import re


def annotation_hashes(folder):
    """The hash of each COCO file in an export, without the two keys that the first release did not write."""
    files = {path.name: path.read_bytes() for path in (folder / "annotations").iterdir()}
    added = re.compile(rb',"origin":"\w+","annotator":\d+')
    return {name: hashlib.sha256(added.sub(b"", data)).hexdigest() for name, data in files.items()}
