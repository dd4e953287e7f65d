"""Outcomes, times and lags as other programs and people write them."""

import io
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import incidental as inc

DYNAMIC = "y ~ lag(y) + a | id"


def same(fit, clean):
    np.testing.assert_allclose(fit.table(), clean.table(), 1e-7)


def through_stata(data, labels):
    file = io.BytesIO()
    data.to_stata(file, write_index=False, value_labels=labels)
    return pd.read_stata(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("labels", [("Yes", "No"), ("1. Yes", "2. No"), ("Has a job", "No")])
def test_yes_is_success_whatever_its_code(simulate, labels):
    data = simulate()
    saved = through_stata(
        data.assign(y=2 - data["y"].astype(int)), {"y": dict(zip((1, 2), labels, strict=True))}
    )
    same(*(inc.fit("y ~ a | id", d, "logit") for d in (saved, data)))


def test_labelled_waves_with_one_absent_or_in_alphabetical_order(simulate):
    data = simulate("gaussian", 30, 24)
    labels = {"t": {t: f"wave {t + 1}" for t in range(24)}}
    same(*(inc.fit(DYNAMIC, d, method="mle", time="t") for d in (through_stata(data, labels), data)))
    alphabetical = data.assign(t=pd.Categorical(data["t"].map(labels["t"]), ordered=True))
    for wrong in through_stata(data[data["t"] != 3], labels), alphabetical:
        with pytest.raises(inc.PanelError, match="Give the numbers themselves"):
            inc.fit(DYNAMIC, wrong, time="t")


@pytest.mark.parametrize("pattern", ["wave {0}", "W{0}", "round_{0}", "{1}/{2:02d}", "{1}-{3}", "FY{1}"])
def test_numbered_labels_are_their_numbers(simulate, pattern):
    data = simulate("gaussian", periods=7).query("t != 4")
    named = data.assign(t=[pattern.format(t + 7, t + 2008, t + 9, t + 2009) for t in data["t"]])
    same(*(inc.fit(DYNAMIC, d, method="mle", time="t") for d in (named, data)))


@pytest.mark.parametrize(
    "labels", [["t-3", "t-2", "t-1"], ["pre1", "post1", "post2"], ["1/12", "2/12", "3/11"]]
)
def test_numbers_that_may_not_give_the_order_are_refused(simulate, labels):
    data = simulate("gaussian", periods=3)
    with pytest.raises(inc.PanelError, match="ambiguous"):
        inc.fit(DYNAMIC, data.assign(t=np.array(labels)[data["t"]]), time="t")


@pytest.mark.parametrize("spell", [int, "FY{:02d}".format])
def test_two_digit_years_around_2000_are_not_put_in_the_wrong_order(simulate, spell):
    data = simulate("gaussian", periods=7)
    with pytest.raises(inc.PanelError, match="four digits"):
        inc.fit(DYNAMIC, data.assign(t=((data["t"] + 96) % 100).map(spell)), time="t")


QUARTERS, MONTHS = (pd.period_range("2019-10", periods=7, freq=freq) for freq in "QM")


@pytest.mark.parametrize(
    "spelling",
    [QUARTERS.astype(str), QUARTERS.strftime("%Y-Q%q"), MONTHS.strftime("%b %Y"), MONTHS.strftime("%B %Y")],
)
def test_quarters_and_months_as_text(simulate, spelling):
    data = simulate("gaussian", periods=7).query("t != 4")
    same(*(inc.fit(DYNAMIC, d, method="mle", time="t") for d in (data.assign(t=spelling[data["t"]]), data)))


@pytest.mark.parametrize(
    "spelling",
    [
        QUARTERS.strftime("%Y%q").astype(int),
        QUARTERS.strftime("%Y.%q").astype(float),
        MONTHS.strftime("%Y%m").astype(int),
        MONTHS.strftime("%Y.%m").astype(float),
        MONTHS.strftime("%Y%m01").astype(int),
        pd.bdate_range("2020-01-01", periods=7),
    ],
)
def test_calendar_codes_lose_no_rows_in_silence(simulate, spelling):
    clean = simulate("gaussian", periods=7)
    data = clean.assign(t=spelling[clean["t"]])
    with pytest.raises(inc.PanelError, match=r"rank\(method='dense'\)"):
        inc.fit(DYNAMIC, data, time="t")
    numbered = data.assign(t=data["t"].rank(method="dense"))
    same(*(inc.fit(DYNAMIC, d, method="mle", time="t") for d in (numbered, clean)))
    same(
        *(inc.fit("y ~ a | id", d, time="t") for d in (data, clean))
    )  # without a lag, only the order matters


@pytest.mark.parametrize("order", [1, 3])
def test_a_ready_made_lag_is_found_by_the_period_effect_or_the_index(simulate, order):
    data = simulate("gaussian", periods=8).assign(before=lambda d: d.groupby("id")["y"].shift(order))
    shuffled = data.assign(t=1990 + 2 * data["t"]).sample(frac=1, random_state=0)
    for effects, frame in ("id + t", shuffled), ("id", shuffled.set_index(["id", "t"])):
        written = inc.fit(f"y ~ lag(y, {order}) | {effects}", data, time="t")
        same(inc.fit(f"y ~ before | {effects}", frame), written)
    with pytest.raises(inc.PanelError, match="'before' repeats the outcome.*time="):
        inc.fit("y ~ before | id", data)


def test_counts_that_look_like_misread_thousands(simulate):
    data = simulate("poisson").eval("y = 200 * y + 7")
    text = data.assign(y=data["y"].map("{:,.0f}".format).str.replace(",", ".")).to_csv(index=False)
    with pytest.warns(inc.PanelWarning, match="thousands="):
        inc.fit("y ~ a | id", pd.read_csv(io.StringIO(text)), "poisson")
    with warnings.catch_warnings(action="error"):
        assert "fractional counts" in str(inc.fit("y ~ a | id", data.eval("y = y / 7"), "poisson"))


def test_arrow_dictionaries_and_128_bit_ids(simulate):
    data = simulate("gaussian").assign(kind=np.random.default_rng(0).choice(["u", "v", "w"], 600))
    clean = inc.fit("y ~ a + kind | id", data)
    encoded = pd.arrays.ArrowExtensionArray(pa.array(data["kind"].tolist()).dictionary_encode())
    fit = inc.fit("y ~ a + kind | id", data.assign(kind=encoded))
    assert list(fit.params.index) == list(clean.params.index)
    same(fit, clean)
    wide = pl.Series("id", [2**100 + int(i) for i in data["id"]], pl.Int128)
    same(inc.fit("y ~ a + kind | id", pl.from_pandas(data).with_columns(wide)), clean)


def test_rows_that_the_effects_predict_perfectly_are_dropped(simulate):
    data = simulate("poisson", 20, 3)
    extra = pd.DataFrame({"id": 99, "t": [2, 3], "a": [0.3, -0.2], "d": 0, "y": [0, 4]})
    fit, clean = (inc.fit("y ~ a | id + t", d, "poisson") for d in (pd.concat([data, extra]), data))
    np.testing.assert_allclose(fit.params, clean.params)
    assert fit.dropped.loc["the unit and period effects predict the outcome perfectly", "rows"] == 1


def test_labels_too_long_to_be_numbers_have_no_order(simulate):
    data = simulate("gaussian").assign(code=lambda d: "1234567890123456789012" + d["t"].astype(str))
    assert inc.fit("y ~ a | id + code", data).params.equals(inc.fit("y ~ a | id + t", data).params)
    with pytest.raises(inc.PanelError, match="order of the periods"):
        inc.fit("y ~ lag(y) | id", data, time="code")


def test_two_periods_may_be_false_and_true(simulate):
    data = simulate("gaussian", periods=2).eval("post = t > 0")
    expected = inc.fit("y ~ a | id + t", data).params["a"]
    assert inc.fit("y ~ a + C(post) | id", data).params["a"] == pytest.approx(expected)
    assert inc.fit("y ~ a + post | id", data, time="post").params["a"] == pytest.approx(expected)
