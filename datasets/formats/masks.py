"""The files that a table calls the masks of its images. They are no images to caption."""

import re
from collections.abc import Iterable, Mapping

from datasets.formats.matching import NameIndex, parse_name
from datasets.formats.records import Entry

# In the header of their column, or the name of their folder.
MASK = re.compile(r"mask|seg|matte|trimap|^(label|annotation|gt|groundtruth)")


def mask_files(images_by_mask: Mapping[str, str], paths: Iterable[str]) -> set[str]:
    """Return those of the paths that are masks. One that is named like its image must be in a mask folder."""
    index = NameIndex(paths)
    masks = set()
    for mask, image in images_by_mask.items():
        [match] = index.match_all([Entry(mask)], "")
        name = parse_name(mask)
        has_own_name = name.stem != parse_name(image).stem
        if len(match.paths) == 1 and not match.is_loose:
            has_own_folder = bool(name.folders) and match.paths[0].endswith(name.path) and mask != image
            if has_own_name or has_own_folder:
                masks.add(match.paths[0])
        masks.update(path for path in match.paths if MASK.search(path.rpartition("/")[0].lower()))
    return masks
