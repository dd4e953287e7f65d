"""The notebook for one's own data, run with its settings replaced as a reader would."""

import re

import IPython.display
import numpy as np
import pytest
from chapter_code import CHAPTERS, code_cells
from numpy.testing import assert_allclose
from studies.leavers import Leavers

import incidental as inc
from incidental.book import bibliography
from incidental.methods.registry import METHODS

# What picks out each of the notebook's calls to read a file, and how to write that file.
FILES = {
    'csv")': lambda data: data.to_csv("mine.csv", index=False),
    "decimal": lambda data: data.to_csv("mine.csv", index=False, sep=";", decimal=","),
    "xlsx": lambda data: data.to_excel("mine.xlsx", index=False),
    "dta": lambda data: data.to_stata("mine.dta", write_index=False),
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Returns the notebook's names, and all the sentences that it showed."""
    monkeypatch.chdir(tmp_path)

    def run(data, formula, family, file='csv")', time="t", **options):
        FILES[file](data)
        shown, names, cells = [], {}, code_cells("your-data")
        monkeypatch.setattr(IPython.display, "display", shown.append)
        (at,) = [j for j, cell in enumerate(cells) if "\nformula = " in cell]
        (read,) = [line for line in cells[at].splitlines() if line.startswith("# data") and file in line]
        cells[at] = f"{read[2:]}\nformula, family, time, options = {(formula, family, time, options)!r}"
        exec("\n".join(cells).replace("min(200,", "min(20,"), names)
        return names, " ".join(item.data for item in shown if isinstance(item, IPython.display.Markdown))

    return run


@pytest.mark.parametrize(
    ("family", "lag", "file", "citation"),
    [
        ("gaussian", "", 'csv")', "Patterson and Thompson (1971)"),
        ("gaussian", "lag(y) + ", "decimal", "Bai (2013)"),
        ("logit", "", "xlsx", "Chamberlain (1980)"),
        ("logit", "lag(y) + ", "dta", "Honoré and Weidner (2020)"),
        ("probit", "", "decimal", "Dhaene and Weidner (2023)"),
        ("probit", "lag(y) + ", 'csv")', "Honoré and Weidner (2020)"),
        ("poisson", "", "dta", "Wooldridge (1999)"),
        ("poisson", "log(lag(y) + 1) + ", "xlsx", "Wooldridge (1997)"),
    ],
)
def test_each_family_and_file(run, simulate, family, lag, file, citation):
    data, formula = simulate(family, units=150), f"y ~ {lag}a + I(a**2) + d | id"
    names, said = run(data, formula, family, file)
    fit = inc.fit(formula, data, family, time="t")
    assert_allclose(names["fit"].params, fit.params, rtol=1e-5)
    assert f"{fit.average_effects().loc['a', 'effect']:.3g} (" in said
    assert f"{fit.nobs:,} of the data's 750 rows" in said
    assert said.count(citation) == 2  # in the paragraph, and among its references
    assert ("long-run" in said) == (family == "gaussian" and bool(lag))
    assert "This model has no" not in said and not re.search(r"union|\bnan\b", said)


def test_options_reach_every_step(run, simulate):
    data = simulate("logit").assign(y=lambda d: d["y"].map({0: "no", 1: "yes"}), state=lambda d: d["id"] // 4)
    options = {"success": "no", "cluster": "state", "method": "analytical", "bandwidth": 1}
    names, said = run(data, "y ~ a | id", "logit", **options)
    cells = names["table"].to_frame()
    assert cells.loc["Method"].tolist() == ["analytical", "conditional", "mle"]
    assert cells.loc["a"].str.startswith("-").all() and (cells.loc["Errors"] == "by state").all()
    assert (names["study"]["truth"] == names["fit"].params["a"]).all()
    assert "1 for 'no'" in said and "bandwidth=1" in said and "You chose analytical" in said


@pytest.mark.parametrize(
    ("family", "formula", "options", "sentence"),
    [
        ("poisson", "y ~ a + offset(d) | id + t", {"weights": "w"}, "weighted by w"),
        ("poisson", "y ~ a | id", {"predetermined": "a"}, "treated a as predetermined"),
        (
            "gaussian",
            "y ~ lag(y) + a | id",
            {"endogenous": ["a"], "method": "blundell-bond"},
            "overidentifying",
        ),
        ("gaussian", "y ~ 1 | id", {"cluster": False, "time": None}, "were not clustered"),
        ("gaussian", "y ~ `<i>$x_1` | id", {}, r"\<i\>\$x\_1"),
    ],
)
def test_other_models_reach_the_paragraph(run, simulate, family, formula, options, sentence):
    data = simulate(family).assign(w=lambda d: 1 + d["id"] % 3, **{"<i>$x_1": lambda d: d["a"]})
    names, said = run(data, formula, family, **options)
    assert sentence in said and names["paragraph"].startswith("We fitted")


@pytest.mark.parametrize("selection", [True, False])
@pytest.mark.filterwarnings("ignore:This fit.s intervals allow for a possible bias")
def test_the_paragraph_says_whether_the_errors_allow_for_exits(run, selection):
    data = Leavers("gaussian", 2000, 5)(np.random.default_rng(0))
    _, said = run(data, "y ~ x | id", "gaussian", selection=selection)
    assert ("raised for the bias from exits" in said) == selection != ("is seen were taken" in said)


def test_every_method_is_described_and_every_reference_is_the_books(run, simulate):
    names, _ = run(simulate("gaussian"), "y ~ a | id", "gaussian")
    assert {method.name for method in METHODS} <= set(names["ESTIMATORS"])
    assert all(any(cited in text for cited in names["REFERENCES"]) for text in names["ESTIMATORS"].values())
    works = [cell.source.replace("*", "") for cell in bibliography.cells(CHAPTERS / "references.bib")]
    for citation, work in names["REFERENCES"].items():
        author, year = re.match(r"[\w-]+", citation)[0], citation[-6:]
        assert any(text.startswith(author) and f"{year}. {work}" in text for text in works), citation


def test_the_paragraph_says_that_the_errors_allow_for_a_growing_effect(run, simulate):
    data = (
        simulate("gaussian", periods=8)
        .eval("policy = 1 * (t > id % 9)")
        .eval("y = y + policy * (t - id % 9)")
    )
    with pytest.warns(inc.PanelWarning, match="shorter than the fit's"):
        _, said = run(data, "y ~ policy + a | id + t", "gaussian")
    assert "raised for the bias from treatment effects that vary" in said
