import pandas as pd
import pytest

from data_pipelines.errors import InputError
from data_pipelines.places.options import TableOptions
from data_pipelines.places.times import clock_seconds, parse_times

TIMES = pd.Series(
    pd.to_datetime(["2012-04-03 00:05", "2012-04-13 12:30", "2012-11-03 18:00", None], utc=True)
).dt.as_unit("us")


def parsed(texts, **options):
    return parse_times(pd.Series(texts, dtype=str).fillna(""), "a.csv", TableOptions(**options))


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M", "%Y/%-m/%-d %-H:%M", "%Y%m%d%H%M%S", "%Y-%m-%d %H:%M:%S.000 UTC"),
        *("%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%-m/%-d/%y %-H:%M", "%d.%m.%Y %H:%M", "%d-%m-%Y %H:%M:%S"),
        *("%a %b %d %H:%M:%S +0000 %Y", "%d %B %Y %-I:%M %p", "%d-%b-%Y %H:%M"),
    ],
)
def test_spellings_with_one_reading_agree(spelling):
    pd.testing.assert_series_equal(parsed(TIMES.dt.strftime(spelling)), TIMES)


def test_unix_times_offsets_and_zones():
    texts = ["1333411500", "1333411500000", "2012-04-02T20:05:00-04:00", "2012-04-02 20:05"]
    times = parsed(texts, timezone="America/New_York")
    assert (times == TIMES[0]).all() and (clock_seconds(times) % 86_400 == 20 * 3600 + 300).all()


def test_unclear_dates_are_refused_until_told():
    with pytest.raises(InputError, match=r"03/04/2012.*--date-order"):
        parsed(["03/04/2012", "05/04/2012"])
    assert parsed(["03/03/2012"])[0].month == 3
    assert parsed(["03/04/2012"], date_order="day-first")[0].month == 4
    assert parsed(["03/04/2012"], date_order="month-first")[0].month == 3
    for texts, cause in [
        (["13/04/2012", "04/13/2012"], "others the month"),
        (["2012-02-30"], "line 0"),
        (["12:30"], "not a time"),
    ]:
        with pytest.raises(InputError, match=cause):
            parsed(texts)
