"""The commands' contract: stages, streams, exit codes and options."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

import carclust
from tests.support import BRIEF, CARS, COMMAND, KMEANS, contents, invoke, process, read

COMMANDS = ("run", "preprocess", "pretrain", "train", "predict", "evaluate", "similar", "update")


def imported(*arguments):
    """The top-level modules that a command imports."""
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *map(str, arguments)]
    log = subprocess.run(command, capture_output=True, text=True).stderr
    return {line.rpartition("|")[2].strip().split(".")[0] for line in log.splitlines()}


def test_carprice_gives_205_rows_in_6_clusters_by_one_command_or_five(here, data):
    table = data / "carprice" / "CarPrice.csv"
    assert "CarPrice recipe" in invoke("run", table, "-o", "run.csv", "--model", "whole").err
    labels = read("run.csv")
    assert (len(labels), sorted(set(labels["cluster"]))) == (205, list("012345"))
    plan = invoke("preprocess", table, "--json").json
    assert (plan["rows"], plan["features"], plan["columns"]["CarBrand"]["levels"]) == (205, 69, 22)
    for command in (["pretrain"], ["train"], ["predict", table, "-o", "staged.csv"], ["evaluate"]):
        invoke(*command)
    assert Path("staged.csv").read_bytes() == Path("run.csv").read_bytes()


def test_stages_in_new_processes_give_the_labels_of_run(here, default_run):
    for command in (["preprocess", "cars.csv"], ["pretrain"], ["train"]):
        assert process(*command, "-q").out == ""
    assert process("predict", "cars.csv").out == (default_run / "labels.csv").read_text()


def test_a_quiet_run_prints_nothing_with_no_environment_and_a_read_only_directory(here):
    read(CARS).drop(columns="horsepower").replace("", None).dropna().to_csv("t.csv", index=False)
    (here / "locked").mkdir(0o555)
    places = ("--model", here / "saves", "-o", here / "labels.csv")
    result = process("run", here / "t.csv", *places, "--quiet", env={}, cwd="locked")
    assert (result.out, result.err) == ("", "")
    assert len(read("labels.csv")) == len(read("t.csv"))
    assert list((here / "locked").iterdir()) == []


def test_run_prints_segments_from_the_largest_and_writes_no_labels_unasked(here):
    result = invoke("run", "cars.csv", *KMEANS)
    assert "6 segments of 205 rows" in result.out
    assert sorted(path.name for path in here.iterdir()) == ["cars.csv", "saves"]
    sizes = invoke("evaluate", "--json").json["sizes"]
    assert sizes == sorted(sizes, reverse=True)


def test_labels_on_stdout_are_not_mixed_with_the_segment_table(here):
    result = invoke("run", "cars.csv", "-o", "-", *KMEANS)
    assert len(result.frame) == 205
    assert "6 segments" in result.err


def test_progress_shows_on_a_terminal_only(here):
    assert "Reading" not in invoke("preprocess", "cars.csv").err
    screen, line = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run([*COMMAND, "preprocess", "cars.csv"], stderr=line, env=environment, check=True)
    os.close(line)
    assert b"Reading" in os.read(screen, 1 << 16)


def test_the_demo_fills_its_own_folder(here):
    invoke("run", "--demo", *KMEANS)
    names = {path.name for path in Path("carclust-demo").iterdir()}
    assert names == {"cars.csv", "labels.csv", "report.html", "model"}
    assert len(read("carclust-demo/labels.csv")) == 205


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_with_an_example(command):
    text = invoke(command, "-h").out
    assert f"carclust {command}" in text.partition("Examples:")[2]
    assert "--model" in text and "--quiet" in text


def test_version():
    assert invoke("--version").out == f"carclust {carclust.__version__}\n"


def test_libraries_are_imported_only_when_needed(here):
    heavy = {"numpy", "pandas", "pyarrow", "sklearn", "mindspore"}
    assert not heavy & imported("run", "--help")
    assert not heavy & imported("run", "cars.csv", "-k", "one")
    assert heavy & imported("preprocess", "cars.csv") == {"numpy", "pandas", "pyarrow"}
    assert "mindspore" not in imported("run", "cars.csv", "--method", "fcm")
    assert heavy & imported("predict", "cars.csv") == {"numpy", "pandas", "pyarrow"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-k 1", "from 2 to"),
        ("-k 9..3", "from 2 to"),
        ("--method kmaens", "Did you mean 'kmeans'"),
        ("--method kmeans --alpha 2", "--alpha does not apply to --method kmeans"),
        ("--method fcm --device gpu", "--device does not apply"),
        ("--method dec --gamma 1", "--gamma does not apply"),
        ("--steps 5 --epochs 5", "not both"),
        ("--learning-rate nan", "learning_rate"),
        ("--weight price", "'='"),
        ("--weight price=-1", "weight"),
        ("--layers wide", "layers"),
        ("--preset modern", "classic or paper"),
        ("-o labels/", "is a folder"),
        ("--demo", "a table or --demo"),
        ("--no-such-option", "No such option"),
    ],
)
def test_wrong_usage_is_exit_2_and_leaves_nothing(here, options, message):
    assert message in invoke("run", "cars.csv", *options.split(), code=2).err
    assert [path.name for path in here.iterdir()] == ["cars.csv"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"price,power\n", "no rows"),
        (bytes(range(256)) * 20, "t.csv"),
        (b"id,kind\n1,a\n2,a\n3,a\n4,a\n", "column"),
        (b"price,power\n" + b"1,2\n3,4\n" * 5, "2 distinct usable rows, too few for 3"),
    ],
    ids=["empty", "header", "binary", "no usable column", "too few rows"],
)
def test_bad_input_is_exit_3_with_one_sentence(here, content, message):
    Path("t.csv").write_bytes(content)
    error = invoke("run", "t.csv", "-k", 3, "-q", code=3).err.splitlines()[-1]
    assert error.startswith("error: ") and message in error


@pytest.mark.parametrize("option", ["-o", "--report", "--cleaned", "--summary"])
@pytest.mark.parametrize("path", ["./cars.csv", "saves/dec.ckpt"])
def test_no_output_replaces_the_input_or_the_model(fitted, option, path):
    before = contents(fitted)
    invoke("run", "cars.csv", option, path, code=3)
    assert contents(fitted) == before


def test_a_stage_out_of_order_names_the_command_to_run(here):
    assert "`carclust preprocess TABLE`" in invoke("pretrain", code=3).err
    assert "`carclust run TABLE --model m`" in invoke("predict", CARS, "--model", "m", code=3).err
    invoke("preprocess", "cars.csv")
    assert "`carclust pretrain`" in invoke("train", code=3).err
    assert "`carclust pretrain`" in invoke("predict", "cars.csv", code=3).err
    invoke("pretrain", "--steps", 2, "--mode", "pynative")
    assert "`carclust train`" in invoke("evaluate", code=3).err
    assert "`carclust pretrain`" in invoke("train", "--preset", "paper", code=3).err


def test_a_method_with_no_network_skips_pretrain(here):
    invoke("preprocess", "cars.csv")
    assert invoke("train", *KMEANS, "-k", 4, "--json").json["k"] == 4
    assert not list(Path("saves").rglob("*.ckpt"))


def test_train_can_be_tried_again_without_the_earlier_trials_flags(fitted):
    invoke("train", "-k", 3, "--method", "dec", "--steps", 1, "--mode", "pynative")
    invoke("train")
    assert invoke("predict", "cars.csv").out == Path("labels.csv").read_text()


def test_the_written_recipe_repeats_the_run_and_flags_win_over_it(here):
    invoke("run", "cars.csv", "-k", 4, "--weight", "price=3", *BRIEF, "-o", "a.csv", "-q")
    again = ("run", "cars.csv", "--recipe", "saves/recipe.toml")
    invoke(*again, "--mode", "pynative", "-o", "b.csv", "--model", "b", "-q")
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
    assert invoke(*again, "-k", 3, *KMEANS, "--model", "c", "--json").json["k"] == 3


def test_a_bug_is_exit_1_and_debug_shows_where(here, monkeypatch):
    monkeypatch.setattr("carclust.pipeline.fitting.fit.prepare", lambda *_: 1 / 0)
    assert "Traceback" not in invoke("preprocess", "cars.csv", code=1).err
    assert "Traceback" in invoke("preprocess", "cars.csv", "--debug", code=1).err


def test_markup_and_escapes_in_a_table_stay_text_in_the_terminal(here):
    rows = [f"{i},{'[bold]x[/]' if i < 10 else chr(27) + '[2J'}" for i in range(20)]
    Path("t.csv").write_text("\n".join(["[/red] price,kind", *rows]))
    for command in (["preprocess", "t.csv"], ["run", "t.csv", "-k", 2, *KMEANS], ["evaluate"]):
        result = invoke(*command)
        assert "[/red] price" in result.out or "[bold]x[/]" in result.out
        assert "\x1b" not in result.out + result.err


def test_a_recipes_settings_must_apply_to_the_method_that_it_names(here):
    Path("mine.toml").write_text('[training]\nmethod = "kmeans"\ngamma = 2')
    assert "--gamma" in invoke("run", "cars.csv", "--recipe", "mine.toml", code=2).err
    invoke("run", "cars.csv", "--preset", "classic", *KMEANS, "-o", "a.csv")
    invoke("run", "cars.csv", "--recipe", "saves/recipe.toml", "-o", "b.csv")
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()


def test_columns_can_be_listed_with_commas(here):
    result = invoke("preprocess", "cars.csv", "--ignore", "price, stroke", "--json")
    columns = result.json["columns"]
    assert (columns["price"]["role"], columns["stroke"]["role"]) == ("ignored", "ignored")
