"""`split` and `merge` change the segments that they name, and nothing else."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import carclust
from carclust.methods.base import Assignment
from carclust.methods.geometry import softmax
from carclust.pipeline.segments.edits import Merge, Split
from carclust.pipeline.segments.numbering import SegmentMap
from tests.support import KMEANS, ROOT, contents, groups, invoke, read

RELEASED = sorted((ROOT / "tests" / "models" / "v1").glob("*/manifest.json"))
SIZES = [100, 80, 60, 40, 30]


@pytest.fixture(scope="module")
def five_groups(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edits")
    groups(SIZES).to_csv(folder / "t.csv", index=False)
    options = ("-k", 5, "--label", "group", "--model", folder / "saves", *KMEANS)
    invoke("run", folder / "t.csv", "-q", *options)
    return folder


@pytest.fixture
def grouped(here, five_groups):
    shutil.copytree(five_groups, here, dirs_exist_ok=True)


def labels(table="t.csv"):
    """The table's labels, once their probabilities are known to agree with them."""
    found = invoke("predict", table, "--probabilities").frame
    shares = found.filter(like="probability_").astype(float)
    assert np.allclose(shares.sum(axis=1), 1, atol=1e-2)
    assert np.allclose(shares.max(axis=1), found["confidence"].astype(float), atol=1e-3)
    own = [shares.at[row, f"probability_{number}"] for row, number in found["cluster"].items()]
    assert own == shares.max(axis=1).tolist()
    return found[["cluster", "segment"]]


@pytest.mark.parametrize("manifest", RELEASED, ids=lambda path: path.parent.name)
def test_every_method_can_be_split_and_merged_from_a_released_folder(here, manifest):
    shutil.copytree(manifest.parent, "saves")
    (recorded,) = manifest.parent.glob("*-labels.csv")
    table = manifest.parent.with_name(recorded.name.replace("-labels", ""))
    before = read(recorded)[["cluster", "segment"]]
    new, outside = before["cluster"].nunique(), before["cluster"] != "0"

    assert invoke("split", 0, "--json").json["added"] == [new]
    parted = labels(table)
    assert parted[outside].equals(before[outside])
    sizes = parted["cluster"][~outside].value_counts()
    assert set(sizes.index) == {"0", str(new)} and sizes["0"] >= sizes[str(new)]

    invoke("merge", new, 1, "--name", "joined")
    expected = parted.copy()
    expected[parted["cluster"].isin(["1", str(new)])] = ["1", "joined"]
    assert labels(table).equals(expected)


def test_a_split_finds_the_groups_that_a_merge_joined_and_takes_a_fresh_number(grouped):
    before = labels()
    result = invoke("merge", 4, 1, "--json").json
    assert [segment["cluster"] for segment in result["segments"]] == [0, 1, 2, 3]
    assert result["sizes"] == [100, 110, 60, 40]
    assert "merged into segment 1" in invoke("split", 4, code=3).err
    assert "Split segment 1 into 1 and 5" in invoke("split", 1).err
    assert labels()["cluster"].equals(before["cluster"].replace("4", "5"))
    assert invoke("split", 0, "-k", 3, "--json").json["added"] == [6, 7]


def test_segments_are_found_by_name_and_the_users_names_and_comments_stay(grouped):
    Path("saves/segments.toml").write_text('# mine\n0 = "Big"\n2 = "vans"\n3 = "trucks"\n')
    generated = labels()["segment"][100]
    assert "backup" not in invoke("merge", " VANS", generated).err
    invoke("split", "big")
    names = dict(labels().drop_duplicates().to_numpy())
    assert (names["0"], names["1"], names["3"]) == ("Big", "vans", "trucks")
    assert len(set(names.values())) == 5
    text = Path("saves/segments.toml").read_text()
    assert text.startswith("# mine\n") and "\n2 = " not in text and "\n5 = " in text


def test_profiles_drift_and_the_report_follow(grouped):
    invoke("merge", 1, 2, "--name", "family <cars>")
    invoke("split", 0)
    sizes = labels()["cluster"].astype(int).value_counts().sort_index()
    found = invoke("evaluate", "--report", "report.html", "--json").json
    assert {s["cluster"]: s["size"] for s in found["segments"]} == sizes.to_dict()
    assert "family &lt;cars&gt;" in Path("report.html").read_text()
    groups(SIZES, seed=1)[100:240].to_csv("part.csv", index=False)
    assert not invoke("predict", "part.csv", "--fail-on-drift", "-q").err


def test_edits_survive_an_update_and_are_undone_by_rollback(grouped):
    first = labels()
    carclust.merge(1, "2", name="middle")
    carclust.split(0, k=2)
    edited, table = labels(), pd.read_csv("t.csv")
    table.assign(price=table["price"] + 0.05).to_csv("later.csv", index=False)
    assert invoke("update", "later.csv", "--json").json["k"] == 5
    assert labels("later.csv").equals(edited)
    for _ in range(3):
        invoke("rollback")
    assert labels().equals(first)


def test_examples_name_the_parts_of_a_split_and_keep_their_answers_through_later_edits(here):
    table = groups([60, 50, 40])
    group = table.pop("group")
    table.to_csv("t.csv", index=False)
    invoke("run", "t.csv", "-k", 2, "-q")
    invoke("split", 0)
    expected = group.map(dict(enumerate("abc")))
    first_part, second_part = (labels().query(f"cluster == '{n}'").index for n in (0, 2))
    expected[first_part[9]] = expected[second_part[0]]
    examples = table.assign(segment=expected)
    examples.loc[[*examples.groupby(group).head(4).index, first_part[9]]].to_csv(
        "e.csv", index=False
    )
    invoke("update", "t.csv", "--examples", "e.csv")
    assert labels()["segment"].tolist() == expected.tolist()
    invoke("merge", 1, 2, "--name", "rest")
    invoke("update", "t.csv")
    expected[expected != expected[first_part[0]]] = "rest"
    assert labels()["segment"].tolist() == expected.tolist()


def test_the_absent_part_of_a_split_keeps_its_place(grouped):
    invoke("split", 0)
    before = labels()
    pd.read_csv("t.csv")[before["cluster"] != "5"].to_csv("later.csv", index=False)
    assert "Segment 5 " in invoke("update", "later.csv").err
    assert labels().equals(before)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (("split", 9), 3, "no segment '9'"),
        (("split", "vans"), 3, "no segment 'vans'"),
        (("split", 0, "-k", 1), 2, "2 or more"),
        (("split", 4, "-k", 31), 3, "Use -k 30 or less"),
        (("merge", 1), 2, "two or more"),
        (("merge", 1, 1), 2, "two or more"),
        (("merge", 0, 1, 2, 3, 4), 3, "needs two"),
        (("merge", 0, 1, "--name", " "), 2, "blank"),
        (("merge", 0, 1, "--name", "TRUCKS"), 3, "Segment 3 is already called"),
        (("merge", 0, 1, "--model", "absent"), 3, "no model"),
    ],
)
def test_an_impossible_edit_changes_nothing(grouped, arguments, code, message):
    Path("saves/segments.toml").write_text('3 = "trucks"\n')
    before = contents(".")
    assert message in invoke(*arguments, code=code).err
    assert contents(".") == before


@given(st.integers(0, 2**16), st.lists(st.booleans(), min_size=1, max_size=5))
def test_no_chain_of_edits_moves_a_row_from_outside_however_unsure(seed, splits):
    random = np.random.default_rng(seed)
    x = random.normal(size=(200, 3)).astype(np.float32)
    clusters = Assignment(x, softmax(random.normal(0, 0.1, (200, 7))))
    segments, before = SegmentMap.plain(7), clusters.labels
    for is_split in splits:
        a, b = sorted(random.choice(segments.ids, 2, replace=False).tolist())
        weights = random.normal(size=(2, 3))
        split = Split((a, *segments.unused(1)), weights, np.zeros(2), weights)
        segments = segments.with_edit(edit := split if is_split else Merge((a, b)))
        found = SegmentMap.restore(*segments.export()).apply(clusters, x)
        after, inside = np.array(segments.ids)[found.labels], np.isin(before, edit.parts)
        assert np.array_equal(after[~inside], before[~inside])
        assert np.isin(after[inside], edit.parts).all()
        assert np.allclose(found.membership.sum(axis=1), 1, atol=1e-5)
        before = after
