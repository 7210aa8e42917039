"""Pascal VOC: an XML file for each image. LabelMe's older XML has the same outer form."""

from xml.etree.ElementTree import Element

from ..labels import Label, Shape
from .annotation import Annotation, box, image_size, polygon, type_name


def read(top: Element, source: str) -> list[Annotation]:
    entries = (each for each in top.iterfind("{*}object") if each.findtext("{*}deleted") != "1")
    shapes = tuple(map(_shape, entries))
    size = image_size(top.findtext("{*}size/{*}height"), top.findtext("{*}size/{*}width"))
    return [Annotation(top.findtext("{*}filename", "").strip(), Label(source, None, shapes, size))]


def _shape(entry: Element) -> Shape:
    name = type_name(entry.findtext("{*}name"))
    if corners := entry.findall("{*}polygon/{*}pt"):
        points = [corner.findtext(axis) for corner in corners for axis in ("{*}x", "{*}y")]
        return box(name, points) if len(corners) == 2 else polygon(name, points)
    texts = []
    for tag in ("xmin", "ymin", "xmax", "ymax"):
        if (text := entry.findtext(f"{{*}}bndbox/{{*}}{tag}")) is None:
            raise KeyError(f"bndbox/{tag}")
        texts.append(text)
    left, top, right, bottom = box(name, texts).values
    turn_deg = entry.findtext("attributes/attribute[name='rotation']/value")  # from CVAT
    # VOC counts pixels from 1 and includes both ends.
    return box(name, (left - 1, top - 1, right, bottom), turn_deg)
