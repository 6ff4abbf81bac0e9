"""Titles are read by default, and count only where they tell kinds of product apart."""

import shutil

import numpy as np
import pandas as pd
import pytest

from tests.catalogues import ENGLISH, NO_MODEL, ari, fit, plan, predict, tiers, titled
from tests.support import invoke

pytestmark = pytest.mark.usefixtures("here")

SCRIPTS = {
    "chinese": (
        "沙发 椅子 桌子 橡木 衣柜 书架 床垫 茶几",
        "苹果 芒果 果汁 有机 咖啡 蜂蜜 大米 面包",
        "电脑 手机 充电 无线 屏幕 键盘 鼠标 耳麦",
    ),
    "japanese": (
        "ソファ いす テーブル たんす 本棚 ベッド 木製 クッション",
        "りんご マンゴー ジュース お茶 コーヒー はちみつ お米 チーズ",
        "パソコン スマホ 充電器 無線 画面 キーボード マウス カメラ",
    ),
    "thai": (
        "โซฟา เก้าอี้ โต๊ะ ตู้ เตียง หมอน ชั้นวาง ไม้สัก",
        "มะม่วง น้ำผึ้ง กาแฟ ข้าว ขนมปัง ส้ม กล้วย ชาเขียว",
        "โทรศัพท์ คอมพิวเตอร์ สายชาร์จ หน้าจอ เมาส์ ลำโพง หูฟัง กล้อง",
    ),
    "hindi": (
        "सोफ़ा कुर्सी मेज़ अलमारी बिस्तर तकिया लकड़ी पलंग",
        "सेब आम चाय शहद चावल रोटी पनीर दूध",
        "फ़ोन लैपटॉप चार्जर स्क्रीन माउस कैमरा तार बैटरी",
    ),
}
PARTS = tuple(
    " ".join(f"{kind}{n}" for n in range(401, 409)) for kind in ("RX", "QZ", "7K")
)  # fmt: skip


def random_words(rows, words, seed=1):
    pool = " ".join(ENGLISH).split()
    random = np.random.default_rng(seed)
    return [" ".join(random.choice(pool, words, False)) for _ in range(rows)]


def repeated(distinct):
    frame, kinds = titled()
    return frame.assign(title=np.resize(frame["title"][:distinct], len(frame))), kinds


def changed(change, **options):
    frame, kinds = titled(**options)
    return change(frame), kinds


def with_noise(frame):
    noise = np.random.default_rng(2).uniform(1, 5, (3, len(frame))).round(2)
    return frame.assign(rating=noise[0], stock=noise[1], margin=noise[2])


def one_first_word(frame):
    return frame.assign(title=np.resize(["Nordic ", "Fresh ", "Volt "], len(frame)) + frame.title)


TABLES = {
    "four words": titled,
    "two words": lambda: titled(words=2),
    "two words and four numbers": lambda: changed(with_noise, words=2),
    "one first word a kind": lambda: changed(one_first_word),
    "each title five times": lambda: repeated(30),
    "nine titles": lambda: repeated(9),
    "titles alone": lambda: changed(lambda frame: frame[["title"]]),
    "another header": lambda: changed(lambda frame: frame.rename(columns={"title": "Artikel"})),
    "twelve rows": lambda: titled(rows=12),
    "part numbers": lambda: titled(PARTS, words=3, gap="-"),
    "part numbers alone": lambda: changed(lambda frame: frame[["title"]], vocabularies=PARTS),
    "chinese": lambda: titled(SCRIPTS["chinese"], gap=""),
    "japanese": lambda: titled(SCRIPTS["japanese"], gap=""),
    "thai": lambda: titled(SCRIPTS["thai"], gap=""),
    "hindi": lambda: titled(SCRIPTS["hindi"]),
}
WITH_THE_MODEL = ("two words", "twelve rows", "part numbers", "japanese", "hindi")


@pytest.mark.parametrize("name", TABLES)
def test_titles_give_the_kinds(name):
    frame, kinds = TABLES[name]()
    result, labelled = fit(frame, *NO_MODEL * (name not in WITH_THE_MODEL))
    assert ari(kinds, labelled) == 1
    assert result["text"]["leads"]


def test_the_network_finds_the_kinds_and_their_number():
    frame, kinds = titled()
    assert ari(kinds, fit(frame, k="auto", method=())[1]) == 1


def test_names_keep_vowel_signs():
    result, _ = fit(titled(SCRIPTS["hindi"])[0], *NO_MODEL)
    words = set(" ".join(SCRIPTS["hindi"]).split())
    for segment in result["segments"]:
        assert any(word in segment["name"].split() for word in words), segment["name"]


def test_blank_titles_make_no_segment_and_are_placed_with_doubt():
    frame, kinds = titled()
    blank = np.arange(len(frame)) % 10 == 0
    _, labelled = fit(frame.assign(title=frame["title"].mask(blank)), *NO_MODEL)
    assert ari(kinds[~blank], labelled[~blank]) == 1
    assert labelled["confidence"][blank].max() < 0.5 < labelled["confidence"][~blank].min()


@pytest.mark.parametrize("columns", [["price"], ["price", "power", "length"]])
@pytest.mark.parametrize(("header", "words"), [("name", 4), ("notes", 12)])
def test_random_words_do_not_hide_clear_groups(columns, header, words):
    frame, tier = tiers(150)
    result, labelled = fit(frame[columns].assign(**{header: random_words(150, words)}), *NO_MODEL)
    assert ari(tier, labelled) > 0.95
    assert not (result["text"] and result["text"]["leads"])


def test_model_codes_are_left_out():
    frame, tier = tiers(150)
    random = np.random.default_rng(0)
    codes = [f"{random.choice(['XR', 'GT', 'MK'])}-{n} V{n % 7}" for n in random.permutation(150)]
    result, labelled = fit(frame[["price", "power"]].assign(model=codes))
    assert (result["text"], ari(tier, labelled)) == (None, 1)


def test_the_plan_shows_how_much_the_text_counts():
    text = plan(titled()[0], *NO_MODEL)["text"]
    assert text["columns"] == ["title"]
    assert 0.9 < text["share"] < 1
    shown = invoke("preprocess", "table.csv", *NO_MODEL).out
    assert "the text leads" in shown
    assert f"Text (title) counts for {text['share']:.0%}" in shown


@pytest.mark.parametrize("name", ["nine titles", "part numbers"])
def test_the_written_recipe_repeats_the_fit(name):
    frame = TABLES[name]()[0].assign(code=[f"K{n}" for n in range(150)])
    first = fit(frame.assign(notes=random_words(150, 12)), "--weight", "title=2", *NO_MODEL)
    shutil.copy("saves/recipe.toml", "kept.toml")
    again = fit(pd.read_csv("table.csv"), "--recipe", "kept.toml")
    assert first[0]["text"] == again[0]["text"]
    pd.testing.assert_frame_equal(first[1], again[1])


def test_weight_ignore_and_text_steer_a_text_column():
    frame, kinds = titled()
    tier = np.arange(len(frame)) // 50
    frame["price"] += 10_000 * 3**tier
    assert ari(kinds, fit(frame, *NO_MODEL)[1]) == 1
    assert ari(tier, fit(frame, "--weight", "title=0.05", *NO_MODEL)[1]) == 1
    assert ari(tier, fit(frame, "--weight", "price=20", *NO_MODEL)[1]) == 1
    result, labelled = fit(frame, "--ignore", "title")
    assert (result["text"], ari(tier, labelled)) == (None, 1)

    frame = tiers(150)[0].assign(notes=random_words(150, 4))
    assert plan(frame)["text"] is None
    shares = [
        plan(frame, "--text", "notes", "--weight", f"notes={weight}", *NO_MODEL)["text"]["share"]
        for weight in (1, 3)
    ]
    assert 0.1 < shares[0] < 0.5 < shares[1]


def test_a_weight_chooses_between_two_text_columns():
    frame, kinds = titled()
    order = np.random.default_rng(3).permutation(len(frame))
    frame["name"] = titled(SCRIPTS["hindi"])[0]["title"].to_numpy()[order]
    assert ari(kinds, fit(frame, "--weight", "title=3", *NO_MODEL)[1]) == 1
    assert ari(kinds[order], fit(frame, "--weight", "name=3", *NO_MODEL)[1]) == 1


def test_a_title_of_unseen_words_is_placed_with_doubt_and_says_so():
    fit(titled()[0], *NO_MODEL)
    labelled = predict(pd.DataFrame({"title": ["zebra quartz", "oak sofa zebra"], "price": 99}))
    assert labelled["confidence"][0] < 0.5 < labelled["confidence"][1]
    assert labelled["issues"][0] == "unseen: title"
    assert pd.isna(labelled["issues"][1])


def test_the_other_commands_speak_of_titles():
    frame, kinds = titled()
    result, _ = fit(frame, *NO_MODEL)
    tonight = titled(seed=5)[0]
    labelled = predict(tonight, "--explain", "--fail-on-drift")
    assert ari(kinds, labelled) == 1
    for kind, vocabulary in enumerate(ENGLISH):
        name = result["segments"][labelled["cluster"][kind]]["name"].lower()
        assert any(word in name for word in vocabulary.split()), name
    assert labelled["why"].str.contains("title").all()

    rivals = invoke("similar", "table.csv", "-n", 3).frame
    kind_of = dict(zip(frame["title"], kinds, strict=True))
    assert (rivals["title"].map(kind_of) == rivals["rival_title"].map(kind_of)).all()

    titled(SCRIPTS["hindi"])[0].to_csv("new.csv", index=False)
    refused = invoke("predict", "new.csv", "-o", "out.csv", code=4)
    assert "'title' has no word that the model knows in 100% of rows" in refused.err
    assert "no word" in invoke("update", "new.csv", code=4).err


@pytest.mark.parametrize(
    ("table", "label", "leads"),
    [
        ("products/cars_zh_autohome", None, False),
        ("catalogues/mcdonalds", "Category", True),
    ],
)
def test_trim_names_do_not_lead_a_spec_sheet(data, table, label, leads):
    options = ("--label", label) if label else ()
    path = next(data.glob(f"{table}.csv*"))
    text = invoke("preprocess", path, "--json", *NO_MODEL, *options).json["text"]
    assert bool(text and text["leads"]) == leads
