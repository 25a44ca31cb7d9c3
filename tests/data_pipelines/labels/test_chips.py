import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from data_pipelines.imagery.scene import ReadOptions
from data_pipelines.labels.chips import ChipReading, read_chips
from data_pipelines.labels.listing import Listing
from data_pipelines.labels.splits import SPLITS, split_by_blocks
from tests.rasters import texture, write
from tests.vision import at, write_chips, write_multispectral


@given(st.integers(0, 1000), st.sampled_from([500, 1000]))
def test_blocks_are_whole_and_classes_are_shared(seed, side):
    random = np.random.default_rng(seed)
    points, amounts = random.uniform(0, 8000, (2000, 2)), np.eye(3)[random.choice(3, 2000, p=[0.7, 0.25, 0.05])]
    splits = split_by_blocks(points, amounts, SPLITS, 1, side)
    assert len({*zip(*(points // side).T, splits, strict=True)}) == len({*zip(*(points // side).T, strict=True)})
    shares = np.array([amounts[splits == name].sum(axis=0) for name in SPLITS]) / amounts.sum(axis=0)
    np.testing.assert_allclose(shares, np.tile([[0.7], [0.15], [0.15]], 3), atol=0.06)


def test_overlapping_chips_never_lie_in_training_and_held_out(tmp_path):
    corners = np.array([(x, y) for x in range(0, 160, 8) for y in range(0, 120, 8)])
    for number, corner in enumerate(corners):
        write(tmp_path / "chips" / f"{number:03}.tif", np.full((3, 16, 16), 99, np.uint8), at(*corner))
    chips = read_chips(Listing.read(str(tmp_path / "chips")), ChipReading(ReadOptions(), tmp_path, 16))
    train, held = corners[chips.rows[chips.splits == "train"]], corners[chips.rows[chips.splits != "train"]]
    assert len(train) > 30 and len(held) > 60 and np.abs(train[:, None] - held).max(axis=2).min() >= 16


def test_band_order_and_reflectance_scale_change_nothing(tmp_path):
    pixels, folder = texture(16, 16), tmp_path / "chips"
    for name in "ab":
        write_multispectral(folder / f"{name}.tif", pixels, place=at(100 * ord(name)))
    write_multispectral(folder / "c.tif", pixels, ("nir", "red", "green", "blue"), 30e-4, dtype="float32")
    chips = read_chips(Listing.read(str(folder)), ChipReading(ReadOptions(), tmp_path, 16))
    assert chips.stack.bands == ("blue", "green", "red", "nir")
    np.testing.assert_allclose(chips.pixels[2], chips.pixels[0], rtol=1e-5)


def test_folders_and_tables_list_the_same(tmp_path):
    rows = write_chips(tmp_path / "Train", 2) + write_chips(tmp_path / "validation", 1)
    splits = ["Train"] * 6 + ["validation"] * 3
    lines = [f"{split}\\{file.upper()};{label};{split}" for (file, label), split in zip(rows, splits, strict=True)]
    lines[0] = lines[0].replace("crop;", "CROP ;")
    (tmp_path / "labels.csv").write_text("\n".join(["File name;Class;Split", *reversed(lines)]))
    folders, table = (Listing.read(str(path)) for path in (tmp_path, tmp_path / "labels.csv"))
    assert folders.files == table.files and list(folders.splits) == list(table.splits) == ["train"] * 6 + ["val"] * 3
    (names, marks), (same_names, same_marks) = folders.classes([]), table.classes([])
    assert names == same_names == ["crop", "forest", "water"] and (marks == same_marks).all() and not table.problems
