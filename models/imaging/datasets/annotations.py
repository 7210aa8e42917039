"""A label file of any format, handed to its reader."""

import json
from pathlib import Path
from xml.etree.ElementTree import ParseError

from defusedxml import DefusedXmlException, ElementTree

from ...errors import UsageError
from .formats import coco, cvat, label_studio, labelme, voc, yolo
from .formats.annotation import Annotation, read_label_file

ANNOTATION_SUFFIXES = (".json", ".xml")
"""Of the files that are labels wherever they lie. YOLO's `.txt` files are known by their names."""


def read_annotations(path: Path, root: Path | None = None) -> list[Annotation] | None:
    """The file's annotations, or None for a file of some other kind.

    YOLO's class names are looked for from the file's folder up to `root`.
    """
    data, source = read_label_file(path), str(path)
    try:
        if path.suffix.lower() == ".txt":
            return yolo.read(data, path, root or path.parent)
        if path.suffix.lower() == ".xml":
            top = ElementTree.fromstring(data.lstrip())
            read = {"annotation": voc.read, "annotations": cvat.read}.get(top.tag.split("}")[-1])
            return None if read is None else read(top, source)
        document = json.loads(data)
        if isinstance(document, dict) and "shapes" in document:
            return labelme.read(document, source)
        if isinstance(document, dict) and document.keys() >= {"images", "annotations"}:
            return coco.read(document, source)
        return label_studio.read(document, source)
    except KeyError as error:
        raise UsageError(f"{path}: the label file lacks {error}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: the label file is not UTF-8 text; save it as UTF-8") from None
    except DefusedXmlException:
        raise UsageError(f"{path}: the label file declares XML entities; remove them") from None
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        ParseError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise UsageError(f"{path}: the label file is malformed ({error})") from None
