from datetime import date

import pytest

from data_pipelines.dates import Period, find_date
from data_pipelines.errors import InputError


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("LC08_L2SP_013032_20200704_20200913_02_T1", date(2020, 7, 4)),
        ("T32TMS_20200128T103311_B04", date(2020, 1, 28)),
        ("2019:03:09 10:00:00", date(2019, 3, 9)),
        ("flight 03-04-2020", None),
        ("sheet_20201399", None),
        ("tile_2020010234", None),
    ],
)
def test_find_date(text, found):
    assert find_date(text) == found


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("2020", date(2020, 1, 1), date(2020, 12, 31)),
        ("2020-02", date(2020, 2, 1), date(2020, 2, 29)),
        ("2020/6/3", date(2020, 6, 3), date(2020, 6, 3)),
        ("20200603", date(2020, 6, 3), date(2020, 6, 3)),
        ("2019-11..2020", date(2019, 11, 1), date(2020, 12, 31)),
        ("2019-11-02/2020-01-05", date(2019, 11, 2), date(2020, 1, 5)),
        ("..2020-06", date.min, date(2020, 6, 30)),
    ],
)
def test_periods(text, first, last):
    assert Period.parse(text) == Period(first, last)


@pytest.mark.parametrize("text", ["03/04/2020", "2020-13", "June", "2021..2020"])
def test_ambiguous_or_impossible_periods_are_refused(text):
    with pytest.raises(InputError, match=text):
        Period.parse(text)
