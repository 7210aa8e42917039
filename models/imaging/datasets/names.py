"""What the name of a folder, a file or a label says about a part: good, bad or nothing."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath, PureWindowsPath
from typing import Literal

from ...errors import UsageError
from ..files import name_key

Quality = Literal["good", "bad"]

_GOOD = (
    "good goods ok okay normal pass passed accept accepted conforming flawless golden nodefect "
    "defectfree io gut gutteil gutteile fehlerfrei bon bons bonne bonnes conforme conformes "
    "bueno buenos buena buenas buono buoni bom goed dobre dobry "
    "良品 良 合格 合格品 正常 ok品 양품 정상"
)
_BAD = (
    "bad ng nok nio ko fail failed fails reject rejects rejected defect defects defective faulty "
    "anomaly anomalies anomalous abnormal scrap nonconforming notok notgood nogood nogo schlecht "
    "schlechtteil schlechtteile ausschuss defekt fehler fehlerhaft mauvais rebut défaut défauts "
    "malo malos defecto defectuoso scarto scarti difetto ruim fout zle złe "
    "不良 不良品 不合格 不合格品 異常 异常 缺陷 欠陥 ng品 불량"
)
_QUALITIES: dict[str, Quality] = {
    **dict.fromkeys(_GOOD.split(), "good"),
    **dict.fromkeys(_BAD.split(), "bad"),
}
_NEGATIONS = frozenset({"no", "non", "not", "without", "false", "nicht", "ohne", "sans", "sin"})
# Words that add nothing to "good" or "bad" in a folder's name.
_FILLERS = frozenset(
    {"test", "val", "valid", "train", "set", "class", "part", "parts", "piece", "pieces", "teile"}
    | {"image", "images", "img", "imgs", "photos", "pictures", "bilder", "sample", "samples"}
)
_DEFECT_WORDS = re.compile(
    r"scratch|\bdent|crack|broke|chip|stain|burr|bent|\bcut|hole|missing|damage|contamin|scuff"
    r"|\brust|kratzer|\briss|delle"
)
# A hash or UUID can spell "bad" by chance.
_HASH = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]*\d)[0-9a-f]{8,}", re.I)
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[a-z]\d)(?=[A-Z])|(?<=\d{3})(?=\D+$)")


def _words(name: str) -> Iterator[str]:
    """Letters between digits, as in the serial number 7NG4X, are not a word of their own."""
    name = re.sub(r"(?i)(?<![a-z])(n?)\.? ?i\. ?o(?![a-z])", r"\1io", _HASH.sub(" 0 ", name))
    for field in re.findall(r"[^\W_]+", name_key(_CAMEL_HUMP.sub(" ", name))):
        yield word[1] if (word := re.fullmatch(r"\d*(\D+)\d*", field)) else field


def _read(name: str) -> list[tuple[str, Quality | None]]:
    """Each word with its meaning. "Not OK" and "defect free" are one word each."""
    read: list[tuple[str, Quality | None]] = []
    for word in _words(name):
        last, last_quality = read[-1] if read else ("", None)
        quality = _QUALITIES.get(word)
        if quality and last in _NEGATIONS:
            read[-1] = f"{last} {word}", "good" if quality == "bad" else "bad"
        elif word == "free" and last_quality == "bad":
            read[-1] = f"{last} free", "good"
        else:
            read.append((word, quality))
    return read


def quality_of(name: str) -> Quality | None:
    """What a name says if it says nothing else: `OK`, `0_good`, `NG parts`, but not `bad_weld`."""
    said: set[Quality | None] = {
        quality for word, quality in _read(name) if not (word.isdigit() or word in _FILLERS)
    }
    return said.pop() if len(said) == 1 else None


def mentions(name: str, quality: Quality) -> bool:
    """Whether any word of a name means `quality`."""
    return any(said == quality for _, said in _read(name))


def names_a_defect(name: str) -> bool:
    """Whether a name is plainly that of defective parts, as `bad_weld` or `scratches` is."""
    return mentions(name, "bad") or _DEFECT_WORDS.search(" ".join(_words(name))) is not None


def qualities_in(names: Iterable[str]) -> dict[str, Quality]:
    """The names that mark their part as good or bad.

    A word that all the names share belongs to the product or the station, and marks nothing.
    """
    said = {name: {each for each in _read(name) if each[1]} for name in names}
    shared = set.intersection(*said.values()) if said else set()
    own = {name: {quality for _, quality in words - shared} for name, words in said.items()}
    return {name: "bad" if "bad" in each else "good" for name, each in own.items() if each}


def require_good_names(files: Iterable[str | PurePath]) -> None:
    """Refuse to train on files that are named as bad parts, such as `cam1_0042_NG.png`."""
    stems = {str(file): PureWindowsPath(file).stem for file in files}  # takes both kinds of slash
    qualities = qualities_in(stems.values())
    if bad := [file for file, stem in stems.items() if qualities.get(stem) == "bad"]:
        others = f", and so do {len(bad) - 1} more" if len(bad) > 1 else ""
        raise UsageError(
            f"{bad[0]}: its name marks it as a bad part{others}. Training would learn such "
            "defects as normal. Move these files out, or rename them if the parts are good"
        )
