"""Drift checks."""

import msgspec
import numpy as np
import pandas as pd
import pytest

from carclust.insight.drift.detect import DriftMeter
from carclust.insight.drift.reference import Reference, describe_reference
from tests.markets import market, parsed_by, planned

FITTED, KINDS = market()
FRESH, FRESH_KINDS = market(3000, seed=1)
PLAN = planned(FITTED)
STORED = msgspec.json.encode(describe_reference(PLAN, parsed_by(PLAN, FITTED), KINDS))
REFERENCE = msgspec.json.decode(STORED, type=Reference)


def findings(*batches, unreadable=None, plan=PLAN, reference=REFERENCE):
    meter = DriftMeter(plan, reference)
    for batch in batches:
        parsed = parsed_by(plan, batch, unreadable=unreadable)
        meter.add(parsed, reference.screen(plan).wild(parsed.values))
    return meter.findings()


def grades(*batches):
    return {drift.column: "gross" if drift.gross else "mild" for drift in findings(*batches)}


@pytest.mark.parametrize("rows", [1, 2, 5, 20, 200, 3000])
def test_fresh_samples_raise_nothing(rows):
    for seed in range(12):
        assert findings(FRESH.sample(rows, random_state=seed)) == []


@pytest.mark.parametrize("kind", [0, 1, 2])
def test_one_segment_raises_nothing_even_if_it_lacks_a_column_or_costs_ten_times_more(kind):
    assert findings(FRESH[kind == FRESH_KINDS]) == []


@pytest.mark.parametrize("column", ["price", "weight", "power"])
@pytest.mark.parametrize("ascending", [True, False])
def test_the_end_of_a_sorted_file_is_not_gross(column, ascending):
    assert "gross" not in grades(FRESH.sort_values(column, ascending=ascending)[:30]).values()


@pytest.mark.parametrize("rows", [5, 20, 3000])
@pytest.mark.parametrize("factor", [100, 0.01, 0, np.nan])
def test_a_rescaled_zeroed_or_blank_price_is_gross(rows, factor):
    assert grades(FRESH[:rows].assign(price=FRESH.price * factor)) == {"price": "gross"}


def test_a_rescaled_price_is_gross_in_a_third_of_the_rows_or_in_one_segment():
    for rows in (FRESH.index < 1000, FRESH_KINDS == 0):
        changed = FRESH[rows].assign(price=FRESH.price[rows] * 100)
        assert grades(changed)["price"] == "gross"
    assert grades(changed[:1000], FRESH[:2000])["price"] == "gross"


@pytest.mark.parametrize("column", ["weight", "price"])
def test_pounds_turned_to_kilograms_is_mild(column):
    assert grades(FRESH[:200].assign(**{column: FRESH[column] * 0.4536})) == {column: "mild"}


def test_one_or_two_odd_rows_are_never_gross():
    assert grades(FRESH[:1].assign(price=1e12)) == {"price": "mild"}
    assert grades(FRESH[:2].assign(price=1.0)) == {}
    assert grades(FRESH[:2].assign(price=1e12), FRESH[:20]) == {}


def test_an_unreadable_column_is_gross_and_is_called_so():
    [drift] = findings(FRESH[:50].assign(power=np.nan), unreadable={"power": np.ones(50, bool)})
    assert drift.gross
    assert drift.message == "Column 'power' is unreadable in 100% of rows, against 0% at the fit."


def test_a_column_that_one_segment_lacks_is_still_missed_when_all_lack_it():
    assert grades(FRESH.assign(boot=np.nan)) == {"boot": "gross"}


def test_a_run_of_blanks_in_an_often_blank_column_is_gross_only_if_nothing_is_left():
    patchy = FITTED.assign(power=FITTED.power.mask(FITTED.index % 5 < 2))
    reference = describe_reference(PLAN, parsed_by(PLAN, patchy), KINDS)
    for left, gross in ((4, False), (0, True)):
        found = findings(FRESH[:200].assign(power=FRESH.power[:left]), reference=reference)
        assert [drift.gross for drift in found] == [gross]


def test_a_few_blanks_are_nothing_and_many_are_mild():
    assert grades(FRESH.assign(power=FRESH.power.mask(FRESH.index < 150))) == {}
    assert grades(FRESH.assign(power=FRESH.power.mask(FRESH.index < 1200))) == {"power": "mild"}


def test_new_codes_for_every_level_are_gross_but_a_new_brand_is_not():
    [drift] = findings(FRESH.assign(drive=FRESH.drive.str[0]))
    assert drift.gross and "'f'" in drift.message
    assert grades(FRESH[:100].assign(brand="tesla")) == {"brand": "mild"}
    assert grades(FRESH[:95], FRESH[95:100].assign(brand="tesla")) == {}


def test_a_category_stuck_on_one_level_is_mild():
    assert grades(FRESH.assign(drive="4wd")) == {"drive": "mild"}


def test_the_last_batches_count_as_much_as_the_first():
    [drift] = findings(*[FRESH] * 4, *[FRESH.assign(power=np.nan)] * 4)
    assert int(drift.message.partition("%")[0].split()[-1]) == pytest.approx(50, abs=4)


def test_text_turned_blank_is_gross_and_later_dates_are_not():
    frame = pd.DataFrame({"about": ["a tent"] * 100, "listed": np.arange(100.0) + 1})
    plan = planned(frame, about={"role": "text"}, listed={"date": True})
    reference = describe_reference(plan, parsed_by(plan, frame), np.arange(100) % 2)
    later = frame.assign(about="", listed=frame.listed + 9000)
    found = findings(later, plan=plan, reference=reference)
    assert [(d.column, d.gross) for d in found] == [("about", True), ("listed", False)]
