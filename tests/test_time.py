"""Lags follow the time column, however it is written."""

import numpy as np
import pandas as pd
import pytest

import incidental as inc
from incidental.simulation.design import autoregress

MODEL, PERIODS = "y ~ lag(y) + x | id", 9
METHODS = ["mle", "analytical", "lancaster", "arellano-bond"]


def dates(freq, start="2019-11-01", **options):
    return pd.date_range(start, periods=PERIODS, freq=freq, **options)


CLOCKS = {
    "every fifth year": 1960 + 5 * np.arange(PERIODS),
    "negative": np.arange(PERIODS) - 4,
    "twelfths": np.round(2019.5 + np.arange(PERIODS) / 12, 3),
    "numbers as text": np.arange(7, 7 + PERIODS).astype(str),
    "months": dates("MS"),
    "month ends": dates("ME"),
    "quarters": dates("QS"),
    "years": dates("YE"),
    "weeks": dates("W"),
    "days over a clock change": dates("D", "2021-03-24", tz="Europe/London"),
    "hours over a clock change": dates("h", "2021-10-30 21:00", tz="Europe/London"),
    "months with a time zone": dates("MS", tz="America/New_York"),
    "date objects": dates("MS").date,
    "ISO text": dates("ME").strftime("%Y-%m-%d"),
    "periods": pd.period_range("2019Q3", periods=PERIODS, freq="Q"),
    "ordered labels": pd.Categorical(list("zyxwvutsr"), list("zyxwvutsr"), ordered=True),
}


@pytest.fixture(scope="module")
def data():
    rng, (unit, time) = np.random.default_rng(0), np.indices((80, PERIODS))
    x = rng.normal(size=unit.shape)
    rest = x + rng.normal(size=(80, 1)) + rng.normal(size=unit.shape)
    y = autoregress(rest[:, 0], rest[:, 1:], 0.4)
    return pd.DataFrame({"id": unit.ravel(), "t": time.ravel(), "x": x.ravel(), "y": y.ravel()})


def fit(data, method=None, **options):
    return inc.fit(MODEL, data, method=method, time="t", **options)


@pytest.mark.parametrize("method", [*METHODS, "split-panel"])
def test_row_order_does_not_matter(data, method):
    data = data.query("not (id < 20 and t == 4)")
    shuffled = data.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(fit(shuffled, method).table(), fit(data, method).table(), rtol=1e-8)


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("missing", [[], [4]])
def test_every_way_of_writing_time_agrees_with_counting(data, clock, missing):
    data = data[~data.t.isin(missing)].sample(frac=1, random_state=0)
    result = fit(data.assign(t=CLOCKS[clock][data.t.to_numpy()]))
    assert result.nobs == 80 * (PERIODS - 1 - 2 * len(missing))
    assert result.params.tolist() == pytest.approx(fit(data).params.tolist(), rel=1e-10)


@pytest.mark.parametrize("gap", ["id == 3 and t == 4", "t == 4", "id % 2 == 0 and 2 < t < 6"])
def test_a_lag_never_reaches_across_a_gap(data, gap):
    data = data.query(f"not ({gap})")
    rows = data.merge(data.assign(t=data.t + 1, lag=data.y)[["id", "t", "lag"]])
    slopes = np.linalg.lstsq(np.column_stack([rows.lag, rows.x, pd.get_dummies(rows.id)]), rows.y)[0][:2]
    result = fit(data, "mle")
    assert result.nobs == len(rows)
    assert result.params.tolist() == pytest.approx(slopes)


@pytest.mark.parametrize("method", METHODS)
def test_a_missing_value_is_a_missing_row(data, method):
    absent = (data.id % 3 == 0) & (data.t == 4) | (data.id == 7) & (data.t > 1) | (data.id == 8)
    blank = data.assign(y=data.y.mask(absent))
    pd.testing.assert_frame_equal(fit(blank, method).table(), fit(data[~absent], method).table())


def test_a_repeated_period_is_an_error(data):
    with pytest.raises(inc.PanelError, match="id 1 has more than one row for t 2"):
        fit(pd.concat([data, data.iloc[[PERIODS + 2]]]))


def test_a_lag_needs_time(data):
    with pytest.raises(inc.PanelError, match="time column"):
        inc.fit(MODEL, data)


def test_text_without_an_order_is_an_error(data):
    with pytest.raises(inc.PanelError, match="ambiguous"):
        fit(data.assign(t=data.t.astype(str) + " years ago"))


@pytest.mark.parametrize("steps", [1, 2])
@pytest.mark.parametrize(("readings", "lacking"), [(3, ["sargan", "ar1", "ar2"]), (4, ["ar2"]), (5, [])])
def test_tests_that_need_more_periods_say_so(data, steps, readings, lacking):
    result = fit(data[data.t < readings], "arellano-bond", steps=steps)
    assert [name for name in ("sargan", "ar1", "ar2") if np.isnan(result.details[name]["p"])] == lacking
    assert str(result.summary()).count("cannot be computed") == len(lacking)
    assert np.isfinite(result.table()).all(axis=None)


@pytest.mark.parametrize("method", METHODS)
def test_three_readings_are_the_fewest(data, method):
    assert "lag(y)" in str(fit(data[data.t < 3], method).summary())
    with pytest.raises(inc.PanelError, match="Too few readings"):
        fit(data[data.t < 2], method)


def test_differencing_needs_adjacent_rows(data):
    with pytest.raises(inc.PanelError, match="two adjacent periods"):
        fit(data[data.t % 3 < 2], "arellano-bond")
