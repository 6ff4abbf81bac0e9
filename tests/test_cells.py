"""Cells to numbers and dates."""

import math
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carclust.errors import InputError
from carclust.features.parse.dates import read_dates
from carclust.features.parse.numbers.values import QUICK_CELLS, read_numbers
from carclust.features.plan import Column
from carclust.tables.cells import with_unit
from tests.planning import one_column, planned

COLUMNS = {
    "storage": {"256GB": 256, "512 GB": 512, "128gb": 128, "1TB": 1000, "500 MB": 0.5},
    "mass": {"1.5kg": 1.5, "2 kg": 2, "3 Kg.": 3, "900 g": 0.9, "1 lb 8 oz": 0.680388555},
    "length": {"2 m": 2, "1.5 m": 1.5, "3m": 3, "50 CM": 0.5, "5'11\"": 1.8034},
    "inches": {'13.3"': 13.3, '14"': 14, "15 in": 15, '1/2"': 0.5, "2 1/4 in": 2.25, '1½"': 1.5},
    "area": {"80 m²": 80, "95 m²": 95, "70 sqm": 70, "60 m2": 60, "1000 sq. ft.": 92.90304},
    "volume": {"750ml": 750, "375 ml": 375, "1.5L": 1500, "70cl": 700},
    "time": {"2 h": 2, "3 h": 3, "5 hours": 5, "90 min": 1.5, "1h 30m": 1.5},
    "temperature": {"20 °C": 20, "-5 °C": -5, "54℃": 54, "212°F": 100},
    "torque": {"190Nm@ 2000rpm": 190, "200 Nm": 200, "10@ 2,700(kgm@ rpm)": 98.0665,
               "100 lb-ft @ 4000 rpm": 135.58179},
    "other kind": {"23.4 kmpl": 23.4, "21 kmpl": 21, "19 kmpl": 19, "17.3 km/kg": None},
    "lone unit": {"99kg": 99, "7.5\t\tkg": 7.5, "-kg": None, " kg": None, "N/A": None},
    "unit with digits": {"4.7L/100km": 4.7, "5.0-11.8L/100km": 8.4, "-L/100km": None},
    "dollars": {"$1,299.50": 1299.5, "$ 80": 80, "US$70": 70, "65 USD": 65, "-$5": -5, "$-6": -6},
    "two currencies": {"$10": 10, "$12": 12, "$15": 15, "€11": None, "C$13": None, "$9 CAD": None},
    "price of area": {"8528 €/m²": 8528, "9000 €/m2": 9000, "7000 € per sqm": 7000},
    "free": {"$1.99": 1.99, "Free": 0, "$3": 3},
    "video": {"1080p": 1080, "720p": 720, "2160p": 2160, "480p": 480, "360p": 360, "4K": None},
    "periods": {"$10/month": 10, "$12/month": 12, "$9 per month": 9, "$100/year": None},
    "rupees": {"Rs.500": 500, "Rs. 1,04,999": 104999, "Rs 5.5 Lakh": 550000, "Rs 1.2 Cr": 1.2e7,
               "Rs 499/-": 499},
    "lakhs": {"45 L": 4.5e6, "1.2 Cr": 1.2e7, "80 Lac": 8e6},
    "euros": {"1.299,50 €": 1299.5, "7,8 €": 7.8, "1.299 €": 1299, "12,- €": 12},
    "spaces": {"1 234,5": 1234.5, "12\u202f345": 12345, "1\xa0234\xa0567": 1234567, "0,647": 0.647},
    "apostrophes": {"1'234.50": 1234.5, "12’345": 12345, "99": 99},
    "stray mark": {"USD 799": 799, "USD 1,049": 1049, "USD 9.99": 9.99, "USD 396,22": 396.22},
    "negatives": {"(1,234.50)": -1234.5, "−3.5": -3.5, "7.25-": -7.25, "+2": 2, "–1": -1},
    "full width": {"１２．５": 12.5, "３０": 30, "٤٢": 42},
    "exponents": {"1.5E+03": 1500, "2e-2": 0.02, ".5": 0.5, "7.": 7},
    "percent": {"45%": 45, "12.5 %": 12.5, "-3%": -3, "0": 0},
    "ranges": {"10-20": 15, "5 to 7": 6, "1 – 2": 1.5, "-4 ~ -2": -3, "8": 8},
    "money ranges": {"$10-20k": 15000, "$5k - $7k": 6000, "$900 - $1,100": 1000, "$1m-2m": 1.5e6},
    "wan": {"11.68-30.89万": 21.285, "23.98万": 23.98, "3万": 3},
    "short counts": {"45k": 45000, "1.2M": 1.2e6, "900": 900, "2 billion": 2e9},
    "words": {"four": 4, "Twelve": 12, "twenty-one": 21, "6": 6},
    "bounds": {"<5": 5, "10+": 10, "about 7": 7, "~8": 8},
    "ratings": {"4.5/5": 4.5, "3/5": 3, "4 out of 5 stars": 4},
    "counted things": {"1 seat": 1, "5 seats": 5, "7 Seats": 7},
    "notes": {"6.1 inches": 6.1, "6.9 inches (unfolded)": 6.9, "7 (inches)": 7},
    "bits": {"100 Mb/s": 100, "50Mb/s": 50, "10 MB/s": 80, "1 Gbps": 1000, "5 MBps": 40,
             "8 mb/s": 8},
    "bytes": {"100 MB/s": 100, "50 MB/s": 50, "80 Mb/s": 10, "800 kb/s": 0.1, "8 mb/s": 8},
    "hertz": {"2 Hz": 2, "3 Hz": 3, "500 mHz": 0.5, "1 MHz": 1e6, "2 mhz": 2e6},
    "watt hours": {"5 Wh": 5, "6 Wh": 6, "500 mWh": 0.5, "1 MWh": 1e6, "200 mwh": 0.2},
    "megawatts": {"500 kW": 500, "800 kW": 800, "2 MW": 2000, "1.5 mw": 1500, "1 megawatt": 1000},
    "months": {"6 mo": 6, "18 mo": 18, "3m": 3, "2 yr": 24},
    "megaoctets": {"2 Go": 2, "4 Go": 4, "500 Mo": 0.5},
    "nanometres": {"7 nm": 7, "14nm": 14, "0.13 μm": 130},
    "minutes": {"45m": 45, "30 m": 30, "2h": 120},
    "tonnes": {"500 kg": 500, "800 kg": 800, "2 tons": 2000, "1.5 t": 1500},
    "short tons": {"2 tons": 2, "3 tons": 3, "1000 lb": 0.5},
    "multiplied": {"24 (x4)": 96, "32": 32, "8 (2x)": 16, "10 x2": 20},
    "caches": {"2304KB(x2)": 4608, "768KB": 768, "2 x 512 KB": 1024, "1MB x 2": 2000},
    "packs": {"3x125 g": 375, "500 g": 500, "100 g (Pack of 2)": 200, "1 kg (2 x 500 g)": 1000},
    "sums": {"2+2": 4, "5": 5, "2 + 3 + 2": 7},
    "spreadsheet": {"'12": 12, "'-3": -3, '="007"': 7, "#DIV/0!": None, "#N/A": None, "\u200b5": 5},
    "markers": {"1": 1, "2": 2, "?": None, "-": None, "NA": None, "nan": None, "暂无": None},
}  # fmt: skip
DAY = (date(2024, 3, 21) - date(1970, 1, 1)).days


@pytest.mark.parametrize("expected", COLUMNS.values(), ids=COLUMNS)
def test_columns_of_numbers(expected):
    fit = one_column(list(expected))
    assert fit["x"].role == "number"
    assert fit.read("x") == pytest.approx(list(expected.values()))
    for cell, value in expected.items():  # alone, and on the path that long columns take
        assert fit.read("x", [cell] * QUICK_CELLS)[0] == pytest.approx(value)


@pytest.mark.parametrize(
    "cell",
    ["1.6L 135马力 L4", "Core i5", "8GB / 12GB", "2x3", "1.2.3", "12,34,5", "20-10", "--5", "inf",
     "1e99", "4K", "2 in 1", "5 seats", "900 kg", "yes", "0x10", "3:45", "4/64", "call us"],
)  # fmt: skip
def test_a_cell_is_read_whole_or_counted_as_unreadable(cell):
    fit = one_column([*(str(5 + row / 4) for row in range(40)), cell])
    assert fit.read("x")[-1] is None
    assert fit["x"].unreadable == 1


def test_a_doubtful_mark_follows_the_table():
    prices = ["1.250", "13.495", "2.100"]
    assert planned({"x": prices, "y": ["7,8", "6", "5,25"]}).read("x") == [1250, 13495, 2100]
    assert planned({"x": prices, "y": ["7.8", "6", "5.25"]}).read("x") == [1.25, 13.495, 2.1]


def test_a_doubtful_mark_follows_the_size_of_the_other_cells():
    assert one_column(["3,600mAh", "5000mAh", "4,200mAh"]).read("x") == [3600, 5000, 4200]
    assert one_column(["1.252kg", "2kg", "1.300kg"]).read("x") == [1.252, 2, 1.3]


def test_a_mark_that_nothing_settles_names_the_option():
    cells = ["3,600", "4,200", "5,100"]
    assert "--decimal" in one_column(cells).heard.warnings[0]
    told = one_column(cells, decimal=",")
    assert told.read("x", decimal=",") == [3.6, 4.2, 5.1]
    assert not told.heard.warnings


def test_bare_numbers_take_the_unit_in_the_header():
    fit = one_column(["256", "512", "128", "1TB"], name="Storage (GB)")
    assert fit.read("Storage (GB)") == [256, 512, 128, 1000]
    assert one_column([*map(str, range(128, 900, 32)), "1TB"]).read("x")[-1] is None


def test_missing_values_match_as_numbers_and_as_words():
    fit = one_column(["0.0 kmpl", "20 kmpl", "ask", "18 kmpl"], missing={"x": ("0", "ASK")})
    assert fit.read("x") == [None, 20, None, 18]
    assert fit["x"].unreadable == 0


@pytest.mark.parametrize(
    "cell",
    ["2024-03-21", "2024/3/21", "21 Mar 2024", "March 21st, 2024", "21/03/2024", "3/21/24",
     "21.03.2024", "21-Mar-24", "2024年3月21日", "21. März 2024", "Thu, 21 Mar 2024", "45372",
     "20240321T000000", 20240321,
     "2024-03-21T01:00:00+01:00", "3/21/2024 12:00 AM", date(2024, 3, 21),
     datetime(2024, 3, 21), datetime(2024, 3, 21, tzinfo=UTC)],
)  # fmt: skip
def test_dates_are_days(cell):
    fit = one_column(["2024-01-05", "2023-11-30", "2022-02-01"])
    assert fit["x"].date
    assert fit.read("x", [cell]) == [DAY]


def test_the_order_of_day_and_month_comes_from_the_column():
    assert one_column(["21/03/2024", "01/04/2024"]).read("x") == [DAY, DAY + 11]
    assert one_column(["03/21/2024", "04/01/2024"]).read("x") == [DAY, DAY + 11]


def test_dates_in_an_unknown_order_are_not_guessed():
    cells = ["01/04/2024", "02/04/2024", "03/04/2024"]
    fit = one_column(cells)
    assert fit["x"].role == "ignored"
    assert "day_first" in fit.heard.warnings[0]
    assert one_column(cells, recipe="columns.x.day_first = true").read("x")[0] == DAY + 11


@pytest.mark.parametrize("kind", [pa.int8(), pa.uint64(), pa.float32(), pa.decimal128(9, 2)])
def test_typed_numbers_read_as_their_text_does(kind):
    typed = pa.array([Decimal(3), None, Decimal(70)]).cast(kind)
    assert one_column(typed).read("x") == one_column(["3", "", "70"]).read("x") == [3, None, 70]


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=2, max_size=6, unique=True),
    st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]),
    st.sampled_from(["{}", "${}", "{} €", "{}kg", "USD {}", " {} %"]),
)
def test_formatted_amounts_read_back(cents, marks, template):
    table = str.maketrans(",.", marks)
    cells = [template.format(f"{cent / 100:,.2f}".translate(table)) for cent in cents]
    assert one_column(cells).read("x") == pytest.approx([cent / 100 for cent in cents])


PIECES = [*"0159.,-+ e'($)/%km万", "000", "kg", "Rs", " to ", "100km", "−", "nan", "inf"]
cell_like = st.lists(st.sampled_from(PIECES), max_size=7).map("".join) | st.text(max_size=12)


@given(st.lists(cell_like, min_size=1, max_size=5), st.sampled_from(["", "kg", "$", "万", "%"]))
def test_a_value_is_finite_and_does_not_depend_on_the_other_cells(cells, unit):
    column = Column(name="x", role="number", reason="", unit=unit, span=(1, 1000))
    together = read_numbers(pa.array([cells[0]] * QUICK_CELLS + cells), column)
    alone = [read_numbers(pa.array([cell]), column) for cell in cells]
    np.testing.assert_array_equal(together.values[QUICK_CELLS:], [n.values[0] for n in alone])
    assert together.unreadable[QUICK_CELLS:].tolist() == [n.unreadable[0] for n in alone]
    assert not any(map(math.isinf, together.values))


@given(st.datetimes(datetime(1950, 1, 1), datetime(2049, 1, 1)))
def test_every_way_to_write_a_time_gives_one_value(moment):
    cells = [moment.isoformat(), f"{moment:%d/%m/%y %H:%M:%S}", f"{moment:%b %d, %Y %I:%M:%S %p}"]
    typed = read_dates(pa.array([moment]), None).values[0]
    assert read_dates(pa.array(cells), True).values.tolist() == [typed] * 3


def test_thousands_are_seen_even_in_a_table_with_the_other_mark():
    weights = ["995", "870", "1,505", "1,565", "1,210", "2,020", "1,330"]
    fit = planned({"x": weights, "y": ["7,8"] * 6 + ["5,25"]})
    assert fit.read("x")[1:3] == [870, 1505]
    assert "--decimal" in fit.heard.warnings[0]


@pytest.mark.parametrize("template", ["{}.500 €", "{}.000 km"])
def test_points_in_prices_and_round_distances_are_thousands(template):
    assert one_column([template.format(n) for n in range(8, 14)]).read("x")[0] >= 8000


def test_eight_digits_are_dates_only_if_all_are():
    assert one_column(["20240321", "20231130", "20220201"]).read("x")[0] == DAY
    assert one_column(["20240321", "20231130", "20225000"]).read("x")[0] == 20240321


@pytest.mark.parametrize(
    "cell",
    ["Q3 2016", "2016 Q3", "Q3'16", "Q3 ’16", "2016Q3", "3Q16", "2016-Q3", "Q3/2016", "Q3 FY16",
     "3rd quarter 2016", "2016年第三季度", "H2 2016"],
)  # fmt: skip
def test_a_quarter_is_its_first_day(cell):
    fit = one_column([cell, "2016-07-01", "Q1 2024"])
    first, second, _ = fit.read("x")
    assert fit["x"].date
    assert first == second


def test_a_plan_of_format_1_reads_cells_as_it_was_fitted():
    def read(unit, *cells):
        column = Column(name="x", role="number", reason="", unit=unit, span=(1, 1000))
        return pa.array(read_numbers(pa.array(cells), column).values, from_pandas=True).to_pylist()

    assert read("", "24 (x4)", "2+2", "-999") == [24, None, -999]
    assert read("Mb/s", "10 MB/s", "10 Mb/s", "1 GB/s") == [10, 10, 1000]
    assert read("yr", "6 mo", "2 yr") == [None, 2]


def test_typed_numbers_ignore_every_decimal_mark():
    fit = planned({"x": [1.955, 2.125, 3.5], "y": ["7,8", "6", "5,25"]}, decimal=",")
    assert fit.read("x", decimal=",") == [1.955, 2.125, 3.5]
    assert one_column(["1,5", "2,25", "3"]).read("x", ["1.9550", "1,9550"]) == [1.955, 1.955]


def test_a_unit_under_the_header_is_that_of_the_bare_numbers():
    def table(unit, cells):
        return pa.table([cells], pa.schema([with_unit(pa.field("x", pa.string()), unit)]))

    fit = planned(table("kg", ["1.5", "2", "900 g"]))
    assert fit.read("x") == [1.5, 2, 0.9]
    assert fit.parse(table("g", ["1500", "2 kg"])).values["x"].tolist() == [1.5, 2]
    with pytest.raises(InputError, match="gives x in cm"):
        fit.parse(table("cm", ["15"]))


def test_day_numbers_are_dates_under_a_header_that_says_so():
    serials = ["45372", "44000", "45100"]
    assert one_column(serials, "Launch date").read("Launch date")[0] == DAY
    assert one_column(serials, "sales to date").read("sales to date")[0] == 45372


def test_a_later_unit_settles_one_that_the_fit_left_open():
    assert one_column(["6 mo", "12 mo"]).read("x", ["2 yr"]) == [24]
    assert one_column(["7 nm", "14 nm"]).read("x", ["0.13 μm"]) == [pytest.approx(130)]
    assert one_column(["200 Nm", "300 Nm"]).read("x", ["0.13 μm"]) == [None]
