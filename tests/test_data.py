"""Data as users have it gives the clean data's answer, or an error that names the cause."""

import decimal
import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import incidental as inc

FORMULA = "y ~ a + d | id"
MODELS = [("gaussian", None), ("logit", None), ("logit", "mle"), ("probit", "analytical"), ("poisson", None)]


def with_empty_rows(d):
    return d.set_axis(2 * d.index).reindex(range(2 * len(d)))


MESSES = {
    "shuffled": lambda d: d.sample(frac=1, random_state=0),
    "repeated index": lambda d: d.set_axis(["row"] * len(d)),
    "ids in the index": lambda d: d.set_index(["id", "t"]),
    "text ids": lambda d: d.assign(id="firm " + d["id"].astype(str)),
    "padded ids": lambda d: d.assign(id=d["id"].astype(str) + np.where(d["t"] == 1, " ", "")),
    "mixed ids": lambda d: d.assign(id=d["id"].astype(object).where(d["t"] > 0, d["id"].astype(str))),
    "negative ids": lambda d: d.assign(id=-d["id"]),
    "sparse ids": lambda d: d.assign(id=d["id"] * 10**7)[::-1],
    "huge ids": lambda d: d.assign(id=2**62 + d["id"] * (2**40 + 1)),
    "small integer types": lambda d: d.astype({"id": "int8", "t": "uint8", "d": "int8", "y": "int8"})[::-1],
    "date ids": lambda d: d.assign(id=pd.to_datetime(d["id"], unit="D")),
    "tuple ids": lambda d: d.assign(id=[divmod(i, 7) for i in d["id"]]),
    "categorical ids": lambda d: d.assign(id=pd.Categorical(d["id"], range(200, -1, -1))),
    "text periods": lambda d: d.assign(t=d["t"].map(dict(enumerate("edcba")))),
    "boolean outcome": lambda d: d.assign(y=d["y"] == 1),
    "yes and no": lambda d: d.assign(y=d["y"].map({0: "no", 1: "yes"})),
    "untidy yes and no": lambda d: d.assign(y=np.where(d["y"], np.where(d["t"], "Yes", "yes "), "NO")),
    "case and control": lambda d: d.assign(y=d["y"].map({0: "control", 1: "case"}).astype("category")),
    "ordered outcome": lambda d: d.assign(
        y=pd.Categorical.from_codes(d["y"].astype(int), ["low", "high"], True)
    ),
    "one and two": lambda d: d.assign(y=d["y"] + 1),
    "boolean regressor": lambda d: d.assign(d=d["d"] == 1),
    "labelled regressor": lambda d: d.assign(d=d["d"].map({0: "no", 1: "yes"})),
    "categorical regressor": lambda d: d.assign(d=pd.Categorical(d["d"], [7, 0, 1])),
    "decimals": lambda d: d.assign(a=d["a"].map(decimal.Decimal)),
    "objects": lambda d: d.astype(object),
    "empty rows": with_empty_rows,
    "empty rows, shuffled": lambda d: with_empty_rows(d).sample(frac=1, random_state=1),
    "nullable": lambda d: with_empty_rows(d).convert_dtypes(),
    "nullable booleans": lambda d: with_empty_rows(d.astype({"y": bool, "d": bool})).convert_dtypes(),
    "arrow": lambda d: with_empty_rows(d).convert_dtypes(dtype_backend="pyarrow"),
    "blank ids": lambda d: pd.concat([d.astype({"id": str}), d[:20].assign(id=" ")]),
    "polars": lambda d: pl.from_pandas(with_empty_rows(d.assign(id=d["id"].astype(str), y=d["y"] == 1))),
}


@pytest.mark.parametrize("time", [None, "t"])
@pytest.mark.parametrize("mess", MESSES)
def test_same_answer_as_clean_data(simulate, mess, time):
    data = simulate(ragged=True)
    messy = MESSES[mess](data)
    clean, fit = (inc.fit(FORMULA, d, "logit", time=time) for d in (data, messy))
    np.testing.assert_allclose(fit.table(), clean.table(), 1e-7)
    assert (fit.nobs, fit.n_units) == (clean.nobs, clean.n_units)
    assert fit.nobs + fit.dropped["rows"].sum() == len(messy)


@given(
    st.sampled_from(MODELS),
    st.integers(0, 99),
    st.sampled_from([-1e8, 1e-8, 1, 1e8]),
    st.sampled_from([0, 2000]),
)
def test_order_location_and_scale_change_nothing_else(simulate, model, seed, scale, shift):
    data = simulate(model[0], seed=seed, ragged=True)
    moved = data.assign(a=(data["a"] + shift) * scale, d=data["d"] + shift).sample(frac=1, random_state=seed)
    clean, fit = (inc.fit(FORMULA, d, *model) for d in (data, moved))
    np.testing.assert_allclose(fit.params * [scale, 1], clean.params, 1e-7)
    np.testing.assert_allclose(fit.bse * [abs(scale), 1], clean.bse, 1e-6)
    np.testing.assert_allclose(
        fit.average_effects()["effect"] * [scale, 1], clean.average_effects()["effect"], 1e-6
    )


@given(st.sampled_from(MODELS[1:4]), st.integers(0, 99))
def test_swapping_the_labels_flips_the_signs(simulate, model, seed):
    data = simulate(model[0], seed=seed)
    one, zero = (inc.fit(FORMULA, data, *model, success=label) for label in (1, 0))
    np.testing.assert_allclose([*zero.params, *zero.bse], [*-one.params, *one.bse], 1e-7)


def test_the_summary_says_which_label_is_success(simulate):
    data = simulate().replace({"y": {0: "out", 1: "in"}})
    with pytest.warns(inc.PanelWarning, match="'out' as the success"):
        assert "'out' counts as success" in str(inc.fit(FORMULA, data, "logit"))
    fit = inc.fit(FORMULA, data, "logit", success="in")
    assert "'in' counts as success" in str(fit)
    assert fit.params["a"] > 0


def test_the_summary_accounts_for_every_row_and_unit(simulate):
    data = simulate()
    data.loc[:6, "a"], data.loc[20, "y"], data.loc[30, "id"] = np.nan, np.nan, np.nan
    rest = data.dropna()
    stuck = rest[rest.groupby("id")["y"].transform("nunique") == 1]
    fit = inc.fit(FORMULA, data, "logit")
    assert fit.dropped.T.to_dict("list") == {
        "missing id": [1, 0],
        "missing y": [1, 0],
        "missing a": [7, 1],
        "y never changes": [len(stuck), stuck["id"].nunique()],
    }
    assert fit.n_units + fit.dropped["units"].sum() == 120
    assert fit.lengths["units"].to_dict() == rest.groupby("id").size().value_counts().to_dict()
    assert fit.lengths["informative"].sum() == fit.n_units
    assert "Dropped 7 rows and with them 1 unit: missing a." in str(fit)


@pytest.mark.parametrize(("family", "method"), MODELS)
def test_redundant_regressors_are_omitted_and_named(simulate, family, method):
    data = simulate(family).eval("fixed = id / 7").eval("both = a - 3 * d + id")
    with pytest.warns(inc.PanelWarning) as caught:
        fit = inc.fit("y ~ fixed + a + d + both | id", data, family, method)
    assert [str(w.message).split()[0] for w in caught] == ["'fixed'", "'both'"]
    assert "Omitted fixed: constant within" in str(fit)
    assert "Omitted both: collinear" in str(fit)
    np.testing.assert_allclose(fit.table(), inc.fit(FORMULA, data, family, method).table(), 1e-7)


def test_a_trend_gives_way_to_period_effects(simulate):
    with pytest.warns(inc.PanelWarning, match="'age' is omitted"):
        assert list(
            inc.fit("y ~ age + a | id + t", simulate().eval("age = id + t"), "logit").params.index
        ) == ["a"]


def test_formula_terms_with_gaps(simulate):
    data = simulate("gaussian")
    data.loc[3, "a"], data["kind"] = np.nan, np.random.default_rng(0).choice(["u", "v", "w", None], len(data))
    by_hand = (
        data.dropna().eval("q = a ** 2").eval("ad = a * d").eval("v = kind == 'v'").eval("w = kind == 'w'")
    )
    fit = inc.fit("y ~ center(a) + I(a**2) + a:d + kind | id", data)
    np.testing.assert_allclose(fit.table(), inc.fit("y ~ a + q + ad + v + w | id", by_hand).table())


def test_a_lag_made_by_hand_is_still_a_lag(simulate):
    data = simulate().assign(before=lambda d: d.groupby("id")["y"].shift())
    by_hand, written = (
        inc.fit(f"y ~ {term} + a | id", data, "logit", time="t") for term in ("before", "lag(y)")
    )
    np.testing.assert_allclose(by_hand.table(), written.table())
    assert by_hand.method == "projection"


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda d: pd.concat([d, d[7:8]]), {"time": "t"}, "id 1 has more than one row for t 2"),
        (
            lambda d: d.assign(a=d["a"].map("{:.1f}".format).str.replace(".", ",")),
            {},
            "'a' holds numbers as text",
        ),
        (lambda d: d.assign(a=d["a"].astype(str)), {}, "'a' holds numbers as text"),
        (lambda d: d.assign(d=d["d"].astype(object).mask(d.index == 3, ".")), {}, r"'d' holds .* '\.'"),
        (lambda d: d.assign(a=pd.to_datetime(d["t"])), {}, "'a' holds datetime"),
        (lambda d: d.assign(a=d["a"].mask(d.index == 3, -np.inf)), {}, "'a' is infinite"),
        (lambda d: d.assign(y=d["id"] % 2), {}, "No id switches"),
        (lambda d: d.assign(y=d["t"]), {}, "needs two values"),
        (lambda d: d.assign(y=d["t"] - 1), {"family": "poisson"}, "negative"),
        (lambda d: d.assign(y=0), {"family": "poisson"}, "always zero"),
        (lambda d: d, {"success": "yes"}, "not one of the values"),
        (lambda d: d, {"family": "tobit"}, "no family 'tobit'"),
        (lambda d: d, {"method": "recast"}, "Valid here: mle, conditional"),
        (lambda d: d, {"clustered": True}, "no option 'clustered'"),
        (lambda d: d, {"formula": "y ~ 1 | id"}, "needs a regressor"),
        (lambda d: d, {"formula": "y ~ lag(y) | id"}, "time column"),
        (
            lambda d: d,
            {"formula": "y ~ lag(y) | id", "time": "t", "method": "conditional"},
            "strictly exogenous",
        ),
        (lambda d: pd.concat([d, d.eval("a = a + 1")]), {"formula": "y ~ C(a) | id"}, "limited to 1,000"),
    ],
)
def test_bad_input_is_refused_with_its_cause(simulate, change, arguments, message):
    with pytest.raises(inc.PanelError, match=message):
        inc.fit(**{"formula": FORMULA, "data": change(simulate()), "family": "logit", **arguments})


@pytest.mark.parametrize(("family", "method"), MODELS)
def test_the_frame_is_untouched_and_the_fit_pickles(simulate, family, method):
    data = simulate(family)
    fit = inc.fit(FORMULA, data, family, method)
    pd.testing.assert_frame_equal(data, simulate(family))
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(fit)).average_effects(), fit.average_effects())


@pytest.mark.parametrize(
    ("saved", "title", "read", "message"),
    [
        ({"sep": ";"}, "", {}, "sep=';'"),
        ({"sep": ";", "decimal": ","}, "", {}, "sep=';'"),
        ({"sep": ";", "decimal": ","}, "", {"sep": ";"}, "numbers as text.*decimal="),
        ({}, "Survey of 2020\n", {}, "skiprows="),
        ({}, "Survey of 2020,,,,\n,,,,\n", {}, "skiprows="),
    ],
)
def test_a_misread_file_gets_the_option_that_it_needed(simulate, saved, title, read, message):
    text = title + simulate().to_csv(index=False, **saved)
    with pytest.raises(inc.PanelError, match=message):
        inc.fit(FORMULA, pd.read_csv(io.StringIO(text), **read), "logit")
    right = pd.read_csv(io.StringIO(text), skiprows=title.count("\n"), **saved)
    np.testing.assert_allclose(*(inc.fit(FORMULA, d, "logit").params for d in (right, simulate())))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a + a**2 | id", r"I\(x\*\*2\)"),
        ("y ~ exp(a)^2 | id", r"I\(x\*\*2\)"),
        ("(y - d) ~ a | id", r"I\(y - z\)"),
        ("y ~ (a + a**2):d | id", r"I\(x\*\*2\)"),
        ("y - d ~ a | id", r"I\(y - z\)"),
        ("y ~ a.shift(1) | id", "across units"),
        ("y ~ lag(C(d)) | id", r"C\(lag"),
        ("y ~ lag(a, -1) | id", "whole number"),
        ("y ~ A | id", "'a' differs from it only in capitals"),
    ],
)
def test_formulas_that_mislead_are_refused(simulate, formula, message):
    with pytest.raises(inc.PanelError, match=message):
        inc.fit(formula, simulate("gaussian"), time="t")


def test_functions_of_a_missing_lag_are_missing(simulate):
    data = simulate("gaussian").assign(age=lambda d: 30 + 7 * d["t"], u=lambda d: d["a"] > 1)
    data.loc[7, "a"] = np.nan
    hand = (
        data.assign(before=data.groupby("id")["a"].shift())
        .dropna()
        .eval("up = before > 0")
        .eval("now = a > 0")
    )
    hand = hand.eval("square = age ** 2").eval("old = age > 50").eval("neither = ~u")
    written = "y ~ I(lag(a) > 0) + center(lag(a)) + I(a > 0) + I(age**2) + C(age > 50) + I(~u) | id"
    fit = inc.fit(written, data.astype({"age": "int8"}), time="t")
    np.testing.assert_allclose(
        fit.table(), inc.fit("y ~ up + before + now + square + old + neither | id", hand).table()
    )


def test_rounded_and_second_lags_made_by_hand(simulate):
    data = simulate("gaussian", periods=7)
    data = data.assign(**{f"l{k}": data.groupby("id")["y"].shift(k).astype("float32") for k in (1, 2)})
    assert [inc.fit(f"y ~ {terms} | id", data, time="t").method for terms in ("l1", "l2")] == [
        "quasi-likelihood",
        "quasi-likelihood",
    ]


def test_polars_types_survive(simulate):
    data = simulate()
    days = pd.date_range("2021-03-26 09:00", periods=5, tz="Europe/Paris")  # the clocks change
    frame = pl.from_pandas(
        data.assign(id=10**17 + data["id"], t=days[data["t"]], y=np.where(data["y"], "high", "low"))
    )
    frame = frame.with_columns(pl.col("y").cast(pl.Enum(["low", "high"])))
    frame = pl.concat([frame, frame.clear(1)])
    fit, clean = (inc.fit("y ~ a + lag(d) | id", d, "logit", time="t").table() for d in (frame, data))
    np.testing.assert_allclose(fit, clean)


def test_the_summary_names_gaps_that_all_units_share(simulate):
    data = simulate("gaussian").replace({"t": dict(enumerate([2001, 2002, 2005, 2006, 2007]))})
    assert "from 2002 to 2005" in str(inc.fit("y ~ lag(a) | id", data, time="t"))


def test_the_period_effect_is_the_one_that_time_determines(simulate):
    data = simulate("gaussian", units=4, periods=20).eval("year = t // 2")
    timed, dummies = inc.fit("y ~ a | year + id", data, time="t"), inc.fit("y ~ a + C(year) | id", data)
    assert (timed.n_units, timed.params["a"]) == (4, pytest.approx(dummies.params["a"]))


def test_one_long_unit_does_not_change_the_default(simulate):
    data = pd.concat(
        [simulate(units=200, periods=3), simulate(units=1, periods=30).assign(id=-1).eval("t = t % 3")]
    )
    assert inc.fit("y ~ a | id + t", data, "logit").method == "conditional"


@pytest.mark.parametrize("arguments", [{"cluster": 3}, {"time": ["t"]}, {"method": "bootstrap", "seed": -1}])
def test_arguments_of_the_wrong_kind(simulate, arguments):
    with pytest.raises(inc.PanelError, match="must be"):
        inc.fit(FORMULA, simulate(), "logit", **arguments)


def test_a_lag_made_by_hand_cannot_hide(simulate):
    data = simulate("gaussian", periods=7).assign(before=lambda d: d.groupby("id")["y"].shift())
    assert inc.fit("y ~ before:d | id", data, time="t").method == "collapsed"
    with pytest.raises(inc.PanelError, match="time must be numbers or dates"):
        inc.fit("y ~ before | id", data.assign(t=data["t"].map(dict(enumerate("abcdefg")))), time="t")
    with pytest.raises(inc.PanelError, match="instruments do not determine"):
        inc.fit("y ~ before | id", data.query("t in (1, 2)"), method="arellano-bond", time="t")


def test_dropped_rows_neither_shape_the_terms_nor_take_the_wrong_blame(simulate):
    data = simulate("gaussian")
    fit = inc.fit("y ~ log(a) | id", data.assign(y=data["y"].where(data["a"] > 0)))
    assert list(fit.dropped.index) == ["missing y"]
    assert list(inc.fit("y ~ exp(a) + lag(d) | id", data, time="t").dropped.index) == ["missing lag(d)"]


def test_an_outcome_that_starts_from_zero_does_not_make_a_dummy_its_lag():
    unit, time = np.indices((300, 5)).reshape(2, -1)
    y = np.random.default_rng(0).normal(size=len(unit)) * (time > 0)
    data = pd.DataFrame({"id": unit, "t": time, "d": unit % 2, "y": y})
    one, two = (inc.fit("y ~ C(t):d | id + t", rows, time="t") for rows in (data, data.eval("y = y + 5")))
    pd.testing.assert_frame_equal(one.table(), two.table())


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ lag(y) + a * d | id + t", "gaussian"),
        ("y ~ d + offset(a) | id", "poisson"),
        ("y ~ a | id", "logit"),
    ],
)
def test_editing_the_frame_changes_no_earlier_fit(simulate, formula, family):
    data, untouched = (simulate(family).astype({"y": float}) for _ in range(2))
    fit, expected = (inc.fit(formula, own, family, time="t") for own in (data, untouched))
    for name in data:
        data.loc[data.index % 3 == 0, name] = 0
    for answer in lambda f: f.resid, lambda f: f.predict(untouched), lambda f: f.average_effects()["effect"]:
        pd.testing.assert_series_equal(answer(fit), answer(expected))


def test_a_categorical_is_tidied_as_text_is_and_keeps_its_order(simulate):
    data = simulate("gaussian").assign(kind=np.resize(["b", "a", " a", "", "c ", "c", "b"], 600))
    expected = inc.fit("y ~ C(kind, contr.treatment('c')) | id", data)
    data["kind"] = pd.Categorical(data["kind"], ["", "c ", "a", "c", "b", " a"])
    fit = inc.fit("y ~ kind | id", data)
    assert list(fit.params.index) == ["kind[T.a]", "kind[T.b]"]
    assert fit.params.to_numpy() == pytest.approx(expected.params.to_numpy())
    pd.testing.assert_series_equal(fit.predict(data), expected.predict())


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (pd.Categorical([*range(6), "Refused"]), "convert_categoricals=False"),
        (pd.Series(["1.3-", "0.2-", "4.0-", "2.5", "1.1-", "0.7", "3.0-"]), "numbers as text"),
        (pd.Series([[1]] * 7), "Each cell of 'income'"),
    ],
)
def test_what_is_neither_numbers_nor_words_makes_no_dummies(simulate, values, message):
    data = simulate("gaussian").assign(income=pd.Series(values).array.take(np.arange(600) % 7))
    with pytest.raises(inc.PanelError, match=message):
        inc.fit("y ~ income | id", data)
