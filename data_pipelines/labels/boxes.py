"""Boxes around objects, with their classes or the sentences that refer to them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from data_pipelines.errors import InputError, attempt
from data_pipelines.labels.listing import LABEL_COLUMNS, Listing, class_key
from data_pipelines.labels.splits import SPLITS
from data_pipelines.tables import Table

_CORNERS = (("x1", "xmin", "left"), ("y1", "ymin", "top"), ("x2", "xmax", "right"), ("y2", "ymax", "bottom"))
_SENTENCE_COLUMNS = ("expression", "description", "sentence")


@dataclass(frozen=True)
class Boxed:
    """`box` is left, top, right and bottom in pixels. `split` is empty if it is the image's."""

    box: tuple[float, ...]
    label: str
    sentence: str = ""
    split: str = ""


def read_boxes(source: str) -> tuple[Listing, list[list[Boxed]]]:
    """The images and each one's objects, from DIOR-RSVG's folder, JSON lines of `objects`, or a row for each box."""
    if Path(source, "Annotations").is_dir():
        return _from_dior(Path(source))
    listing = Listing.read(source)
    if listing.table.find("objects"):
        objects = listing.cells("objects")
    else:
        table, objects = listing.table, [[] for _ in listing.files]
        boxes = np.column_stack([table.numbers(table.find(*names) or names[0]) for names in _CORNERS])
        for owner, box, row in zip(listing.owners, boxes, table.rows.to_dict("records"), strict=True):
            objects[owner].append(row | {"box": box})
    found = [
        [attempt(listing.problems, _boxed, file, each) for each in own]
        for file, own in zip(listing.files, objects, strict=True)
    ]
    return listing, [list(filter(None, own)) for own in found]


def _boxed(file: str, fields: Any) -> Boxed:
    try:
        left, top, right, bottom = map(float, fields["box"])
        label, sentence = (
            next((str(fields[key]) for key in keys if fields.get(key)), "")
            for keys in (LABEL_COLUMNS, _SENTENCE_COLUMNS)
        )
    except KeyError, TypeError, ValueError:
        raise InputError(f"{file}: an object needs a box of four numbers") from None
    if not (left < right and top < bottom):
        raise InputError(f"{file}: a box must be left, top, right and bottom, in that order")
    if not (label or sentence):
        raise InputError(f"{file}: a box has neither a label nor an expression")
    return Boxed((left, top, right, bottom), class_key(label.replace("_", " ")), sentence)


def _from_dior(folder: Path) -> tuple[Listing, list[list[Boxed]]]:
    """Its split files list objects by number, counted through the annotations in the order of their names."""
    lists = [path for split in SPLITS if (path := folder / f"{split}.txt").exists()]
    splits = {number: path.stem for path in lists for number in path.read_text(encoding="utf-8-sig").split()}
    problems: list[object] = []
    files, objects, count = [], list[list[Boxed]](), 0
    for path in sorted((folder / "Annotations").glob("*.xml")):
        try:
            root = ElementTree.parse(path).getroot()
        except ElementTree.ParseError as error:
            raise InputError(f"{path}: not readable XML ({error})") from None
        files.append(str(folder / "JPEGImages" / (root.findtext("filename") or f"{path.stem}.jpg")))
        objects.append([])
        for each in root.iterfind("object"):
            box = [each.findtext(f"bndbox/{names[1]}") for names in _CORNERS]
            fields = {"box": box, "label": each.findtext("name"), "description": each.findtext("description")}
            split, count = splits.get(str(count), ""), count + 1
            if (split or not lists) and (found := attempt(problems, _boxed, str(path), fields)):
                objects[-1].append(Boxed(found.box, found.label, found.sentence, split))
    return Listing(Table(str(folder), pd.DataFrame({"file": files})), files, np.arange(len(files)), problems), objects
