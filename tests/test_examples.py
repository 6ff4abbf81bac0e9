"""Steering a fit with --examples and --known."""

import pickle
import shutil
import stat
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest

import carclust
from carclust.pipeline.fitting import fit, prepare
from carclust.pipeline.storage import SavedModel
from tests.steering import FIT, QUICK, answered, as_excel_saves, bikes, run, segments, update
from tests.support import KMEANS, ROOT, contents, invoke, read

TABLE, TRUTH = bikes()
EXAMPLES = answered(TABLE, TRUTH, 4)
MISTAKE = 36  # a town bike
EXAMPLES.loc[MISTAKE, "segment"] = "cargo"
WITH_FILE = ("--examples", "examples.csv")


@pytest.fixture
def files(here):
    TABLE.to_csv("bikes.csv", index=False)
    EXAMPLES.to_csv("examples.csv", index=False)


@pytest.fixture(scope="module")
def first_fit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("steered")
    with chdir(folder):
        TABLE.to_csv("bikes.csv", index=False)
        EXAMPLES.to_csv("examples.csv", index=False)
        Path("examples.csv").chmod(0o600)
        return folder, run(*WITH_FILE).json


@pytest.fixture
def steered(here, first_fit):
    """The working directory after a run with one mistaken answer, and that run's JSON."""
    shutil.copytree(first_fit[0], here, dirs_exist_ok=True)
    return first_fit[1]


def assert_answers_kept(examples=EXAMPLES, found=None):
    found = segments() if found is None else found
    assert found[examples.index].tolist() == examples["segment"].tolist()


def stored_examples():
    return SavedModel.published("saves").examples.label


def test_the_segments_are_the_users_and_not_the_tables_strongest(steered):
    assert steered["k"] == 3
    assert (segments() == TRUTH).mean() > 0.9
    review = steered["examples"]
    assert (review["count"], next(iter(review["columns"]))) == (30, "rack")
    assert 0.8 < review["accuracy"] < 1


def test_a_mistaken_answer_is_listed_and_kept_by_every_command(steered):
    (doubt,) = steered["examples"]["doubts"]
    assert (doubt["answer"], doubt["likely"]) == ("cargo", "town")
    assert doubt["place"] == "line 11 of examples.csv"
    assert_answers_kept()
    explained = invoke("predict", "bikes.csv", "--explain", "--probabilities").frame
    assert explained["segment"].equals(segments())
    assert (explained["runner_up"] != explained["segment"]).all()
    assert len(invoke("similar", "bikes.csv", "-n", 1).frame) == len(TABLE)
    scored = invoke("evaluate", "--report", "report.html", "--json").json
    assert [s["size"] for s in scored["segments"]] == steered["sizes"]
    assert "touring" in Path("report.html").read_text()


def test_the_model_is_as_private_as_its_examples(steered):
    modes = {stat.S_IMODE(Path("saves", name).stat().st_mode) for name in contents("saves")}
    assert modes == {0o600}


def test_a_file_that_excel_saved_gives_the_same_model(steered):
    before = read("labels.csv")
    spelt = EXAMPLES.assign(segment=[" " + n.upper() for n in EXAMPLES["segment"]])
    spelt.iloc[-3:] = EXAMPLES.iloc[-3:]
    unanswered = TABLE[1:3].assign(segment=["", "-"])
    as_excel_saves(pd.concat([spelt, unanswered]), "examples.csv")
    run(*WITH_FILE)
    after = read("labels.csv")
    assert after["segment"].str.lower().equals(before["segment"])
    assert after["confidence"].equals(before["confidence"])


@pytest.mark.parametrize(("name", "lines"), [("e.csv", (6, 8)), ("e.xlsx", (5, 7))])
def test_two_names_for_a_product_give_both_true_lines(files, name, lines):
    twice = EXAMPLES.iloc[[1, 0, 2, 0]].assign(segment=["a", "b", "a", "c"])
    if name == "e.csv":
        as_excel_saves(twice, name)  # its first row takes two lines
    else:
        twice.to_excel(name, index=False, startrow=2)
    error = run("--examples", name, code=3).err
    assert f"'b' on line {lines[0]} of {name}, and 'c' on line {lines[1]} of {name}" in error


def test_two_products_that_look_the_same_get_the_first_answer_and_a_warning(files):
    table = pd.concat([TABLE, TABLE[:1]], ignore_index=True).rename_axis("id").reset_index()
    table.assign(use=EXAMPLES["segment"]).fillna({"use": {120: "cargo"}}).to_csv(
        "bikes.csv", index=False
    )
    warning = invoke("preprocess", "bikes.csv", "--known", "use").err
    assert "line 122 of bikes.csv from line 2 of bikes.csv, so both get 'town'" in warning


@pytest.mark.parametrize(
    ("change", "options", "code", "message"),
    [
        (lambda e: e.assign(segment=""), (), 3, "has no answers"),
        (lambda e: e.rename(columns={"segment": "segmnet"}), (), 3, "'segmnet'"),
        (lambda e: e.drop(columns="rack"), (), 3, "lacks the column 'rack'"),
        (lambda e: e.assign(segment="town"), (), 3, "only one segment"),
        (lambda e: e, ("-k", 2), 2, "name 3 segments"),
    ],
)
def test_examples_that_cannot_work_are_explained(files, change, options, code, message):
    change(EXAMPLES).to_csv("examples.csv", index=False)
    assert message in run(*WITH_FILE, *options, code=code).err
    assert not Path("saves/manifest.json").exists()


@pytest.mark.parametrize(
    "options",
    [
        *(("--method", m) for m in ("kmeans", "gmm", "fcm", "kernel-fcm", "multiview-fcm")),
        ("--method", "ae-kfc"),
        ("--init", "kmeans"),
        ("--preset", "classic"),
    ],
)
def test_what_cannot_use_examples_refuses_before_it_reads_the_table(files, monkeypatch, options):
    monkeypatch.delattr(fit, "prepare")
    for source in (WITH_FILE, ("--known", "brand")):
        assert "xamples" in invoke("run", "bikes.csv", *source, *options, code=2).err


def test_a_huge_network_is_refused_before_any_work(files, monkeypatch):
    monkeypatch.delattr(fit, "prepare")
    error = invoke("run", "bikes.csv", "--layers", "16384,16384,16384,16384", code=2).err
    assert "--layers smaller" in error


def test_train_and_update_refuse_them_too(files):
    invoke("run", "bikes.csv", "-k", 2, *KMEANS, "-q")
    for command in (("train",), ("update", "bikes.csv")):
        assert "cannot use examples" in invoke(*command, *WITH_FILE, code=2).err


def test_a_larger_k_finds_the_rest_and_its_recipe_repeats_that(files):
    EXAMPLES[EXAMPLES["segment"] == "town"].to_csv("examples.csv", index=False)
    result = run(*WITH_FILE, "-k", 3).json
    assert (result["k"], result["examples"]["accuracy"]) == (3, None)
    assert_answers_kept(EXAMPLES[EXAMPLES["segment"] == "town"])
    before = read("labels.csv")
    run(*WITH_FILE, "--recipe", "saves/recipe.toml")
    assert read("labels.csv").equals(before)


def test_a_k_from_an_earlier_round_yields_to_the_names(here):
    cars = read("cars.csv")
    for names in (["front", "rear"], ["front", "rear", "4wd"]):
        answers = cars["drivewheel"].replace({"fwd": "front", "rwd": "rear"})
        cars.assign(segment=answers.where(answers.isin(names)))[::3].to_csv("examples.csv")
        if len(names) == 2:  # the shipped recipe's k is 6
            invoke("run", "cars.csv", *KMEANS, "-q")
            assert "k = 6" in Path("saves/recipe.toml").read_text()
        recipe = ("--recipe", "saves/recipe.toml", "--method", "idec")
        assert run(*WITH_FILE, *recipe, table="cars.csv").json["k"] == len(names)


def test_known_is_never_a_feature_in_any_stage(files):
    known = TABLE.assign(segment=EXAMPLES["segment"])
    known.to_csv("known.csv", index=False)
    plan = invoke("preprocess", "known.csv", "--known", "Segment", "--json").json
    assert plan["columns"]["segment"]["role"] == "ignored"
    invoke("pretrain", "--mode", "pynative", "--steps", 5)
    invoke("train", *QUICK)
    staged = invoke("predict", "bikes.csv").frame["segment"]
    assert_answers_kept(found=staged)
    run("--recipe", "saves/recipe.toml", table="known.csv")
    assert segments().equals(staged)

    known.loc[1, "segment"] = "town"
    known.assign(price=known["price"] + 0.01).to_csv("known.csv", index=False)
    update(table="known.csv")
    assert_answers_kept(known.dropna())
    assert len(stored_examples()) == len(EXAMPLES) + 1  # not the old prices as well
    update()
    assert len(stored_examples()) == len(EXAMPLES) + 1


def test_update_takes_a_known_column_and_remembers_it(steered):
    assert "as data" in update("--known", "brand", code=2).err
    assert "no column 'use'" in update("--known", "use", code=3).err
    for row, options in ((1, ("--known", "use")), (2, ())):
        TABLE.assign(use=pd.Series({row: "town"})).to_csv("bikes.csv", index=False)
        update(*options)
    assert segments()[:3].tolist() == ["town"] * 3


def test_examples_from_elsewhere_teach_in_train(files):
    other = answered(*bikes(seed=1), 4)
    other.to_parquet("other.parquet")
    invoke("preprocess", "bikes.csv")
    invoke("pretrain", "--mode", "pynative", "--steps", 5)
    result = invoke("train", "--examples", "other.parquet", *QUICK, "--json").json
    assert sum(result["sizes"]) == len(TABLE)
    assert (invoke("predict", "bikes.csv").frame["segment"] == TRUTH).mean() > 0.9


def test_examples_are_in_the_sample_of_a_long_table(files, monkeypatch):
    monkeypatch.setattr(prepare, "SAMPLE_ROWS", 100)
    table, uses = bikes(600)
    table.to_csv("bikes.csv", index=False)
    examples = answered(table.assign(row=table.index + 1), uses, 40)
    examples.loc[40, "segment"] = "odd one"
    as_excel_saves(examples, "examples.csv")
    run(*WITH_FILE)
    assert_answers_kept(examples)
    sample = SavedModel.published("saves").data.sample.values
    assert len(sample) == 100
    assert set(examples["rack"]) <= set(sample["rack"])


def test_an_example_with_a_wild_cell_keeps_its_answer(files):
    table = TABLE.copy()
    table.loc[MISTAKE, "price"] *= 1000
    table.assign(use=EXAMPLES["segment"]).to_csv("bikes.csv", index=False)
    run("--known", "use")
    assert_answers_kept()
    assert_answers_kept(found=invoke("predict", "bikes.csv").frame["segment"])


def test_words_are_learnt_and_printed(files):
    words = {"town": "city commuter", "touring": "trail explorer", "cargo": "box hauler"}
    titles = [f"{words[use]} bike model {i}" for i, use in enumerate(TRUTH)]
    table = TABLE.drop(columns="rack").assign(title=titles, use=answered(TABLE, TRUTH)["segment"])
    table.to_csv("bikes.csv", index=False)
    out = invoke("run", "bikes.csv", "-o", "labels.csv", "--known", "use", *FIT).out
    assert "Columns that matter: title" in out
    assert "hauler" in out.partition("Words that mark cargo")[2].splitlines()[0]
    assert (segments() == TRUTH).mean() > 0.9


def test_the_same_file_every_night_moves_nothing(steered):
    before = segments()
    for options in (WITH_FILE, ()):
        result = update(*options).json
        assert (result["changed"], result["added"]) == (0, [])
    assert segments().equals(before)
    assert len(stored_examples()) == len(EXAMPLES)


def test_examples_survive_renaming_merging_and_rollback(steered):
    names = Path("saves/segments.toml")
    names.write_text(names.read_text().replace('"town"', '"city"'))
    invoke("merge", "touring", "cargo", "--name", "work")
    assert update(*WITH_FILE).json["k"] == 2
    called = {"town": "city", "touring": "work", "cargo": "work"}
    assert_answers_kept(EXAMPLES.replace(called))
    invoke("rollback")
    invoke("rollback")
    found = invoke("predict", "bikes.csv").frame["segment"]
    assert_answers_kept(EXAMPLES.replace("town", "city"), found)


def test_update_teaches_a_model_of_format_1_that_had_no_examples(here):
    released = ROOT / "tests" / "models" / "v1"
    shutil.copytree(released / "idec", "saves")
    table = read(released / "products.csv")
    invoke("ask", released / "products.csv", "-n", 9)
    asked = read("examples.csv")
    asked["segment"] = "kind " + pd.Series(pd.factorize(asked["suggested"])[0]).astype(str)
    asked.loc[8, "segment"] = "special"
    asked.to_csv("examples.csv", index=False)
    source = released / "products.csv"
    assert "--fixed-k" in update(*WITH_FILE, "--fixed-k", table=source, code=2).err
    assert len(update(*WITH_FILE, table=source).json["added"]) == 1
    assert len(segments()) == len(table)
    assert_answers_kept(asked.set_index(asked["row"].astype(int) - 1))


def test_a_fit_without_them_says_that_they_are_gone(steered):
    assert "rollback" in invoke("run", "bikes.csv", "-k", 2, *KMEANS, "-q").err
    invoke("rollback")
    assert len(stored_examples()) == len(EXAMPLES)


def test_python_takes_data_frames(steered):
    options = {"mode": "pynative", "anchor_steps": 30, "steps": 1, "pretrain_steps": 5}
    model = carclust.Clusterer(examples=EXAMPLES, **options).fit(TABLE)
    model = pickle.loads(pickle.dumps(model))
    assert model.label(TABLE)["segment"].tolist() == segments().tolist()
    assert model.examples_.doubts[0].place.startswith("row 10 ")
    corrected = TABLE.loc[[MISTAKE]].assign(segment="Town")
    assert model.update(TABLE, examples=corrected).label(TABLE)["segment"][MISTAKE] == "town"
