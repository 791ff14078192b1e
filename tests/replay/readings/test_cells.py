import pytest

from reactor.base.errors import ReactorError


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("12,5", 12.5),
        ("-12.5", -12.5),
        ("+.5", 0.5),
        ("5.", 5),
        ("0,125", 0.125),
        ("1234.567", 1234.567),
        ("1.234,5", 1234.5),
        ("1,234.5", 1234.5),
        ("1,234,567", 1234567),
        ("1\u00a0234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("\u22125", -5),
        ("5-", -5),
        ("\uff15\uff10", 50),
        ("1.234E+03", 1234),
        ("1,234e3", 1234),
        *((word, None) for word in ("unavailable", "Unknown", "NaN", "null", "n/a", "-inf", "1e999")),
    ],
)
def test_numbers(files, cell, number):
    assert files.values("pm1.power", cell) == [number]


@pytest.mark.parametrize(
    "cell", ["on", "1_000", "0x10", "1.2.3", "12 5", "1,23,4", "5 kW", "-5-", "#DIV/0!", "."]
)
def test_what_is_no_number(files, cell):
    assert "data.csv:2: pm1.power: expected a number" in files.refusal(f"time;pm1.power\n1;{cell}\n")


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (("1.234", "2.5"), [1.234, 2.5]),
        (("1,234", "2,345.5"), [1234, 2345.5]),
        (("1,234", "0,500"), [1.234, 0.5]),
        (("2.5", "2,5"), [2.5, 2.5]),
    ],
)
def test_other_cells_settle_an_ambiguous_number(files, cells, numbers, separator):
    assert files.values("pm1.power", *cells, separator=separator) == numbers


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(("cell", "other"), [("21.125", "12,5"), ("21,125", "12.5"), ("21.125", "1 200,5")])
def test_another_decimal_mark_does_not_make_a_number_thousands(files, cell, other, separator):
    text = f'time|node|power\n1|pm1|"{cell}"\n2|pm2|"{other}"\n'.replace("|", separator)
    assert files.refusal(text, skip_bad_rows=True).startswith(f"data.csv:2: '{cell}' is ambiguous")
    flag = "decimal-comma" if "," in other else "decimal-point"
    assert files.read(text, decimal_mark=flag)[0][2] == {"power": 21125}


def test_commas_and_json_take_no_thousands_for_granted(files):
    assert "'21.125' is ambiguous" in files.refusal('time,pm1.power\n1,21.125\n2,"1.200,5"\n')
    text = '{"time": 1, "pm1.power": "21,125"}'
    assert "'21,125' is ambiguous" in files.refusal(text)
    assert "'21,125' is ambiguous" in files.refusal(text, decimal_mark="decimal-comma")
    assert files.read('{"time": 1, "pm1.power": 21.125}', decimal_mark="decimal-comma")[0][2] == {
        "power": 21.125
    }


def test_evidence_at_the_end_of_a_long_file_counts(files):
    steps = files.read("time\tpm1.power\n" + "1\t1.234\n" * 9000 + "2\t2.000,5\n")
    assert [values["power"] for _, _, values in steps] == [1234] * 9000 + [2000.5]
    assert files.readings == 9001


@pytest.mark.parametrize("separator", [";", "\t"])
@pytest.mark.parametrize("cell", ["1.234", "1,234"])
def test_without_evidence_a_flag_settles_it(files, cell, separator):
    text = "time,pm1.power\n1,7\n2,{}\n".replace(",", separator).format(cell)
    refusal = files.refusal(text, skip_bad_rows=True)
    assert refusal.startswith(f"data.csv:3: '{cell}' is ambiguous")
    assert refusal.endswith("give --decimal-point or --decimal-comma")
    assert files.read(text, decimal_mark="decimal-point")[1][2]["power"] == (1.234 if "." in cell else 1234)
    assert files.read(text, decimal_mark="decimal-comma")[1][2]["power"] == (1234 if "." in cell else 1.234)


def test_between_commas_a_point_is_decimal(files):
    assert files.read("time,pm1.power\n1,1.234\n")[0][2] == {"power": 1.234}
    assert "is ambiguous" in files.refusal('time,pm1.power\n1,"1,234"\n')


def test_evidence_that_disagrees_settles_nothing(files):
    with pytest.raises(ReactorError, match=r"'2.5' on line 3 is decimal-point, but '2,5' on line 4"):
        files.values("pm1.power", "1.234", "2.5", "2,5")
    with pytest.raises(ReactorError, match=r"'2.5' does not fit --decimal-comma"):
        files.values("pm1.power", "2.5", decimal_mark="decimal-comma")


def test_bools(files):
    cells = ("ON", "off", "True", "0", " yes ", "WAHR", "unavailable")
    assert files.values("pm1.lit", *cells) == [True, False, True, False, True, True, None]
    assert "expected true or false" in files.refusal("time,pm1.lit\n1,2\n")


def test_open_and_closed_follow_the_attributes_name(files):
    assert files.values("front.open", "Open", "closed") == [True, False]
    assert files.values("front.closed", "Open", "closed") == [False, True]
    assert "expected true or false" in files.refusal("time,pm1.lit\n1,open\n")


def test_text_stays_text(files):
    cells = ("007", "ON", "none", "1,5", " u\u0308 ", "Unavailable")
    assert files.values("pm1.label", *cells) == ["007", "ON", "none", "1,5", "ü", None]
    assert "longer than the limit" in files.refusal(f"time,pm1.label\n1,{'x' * 70_000}\n")


def test_clocks(files):
    assert files.values("hall.wake", "7:05", "07:05:09", "12:30 AM") == ["07:05:00", "07:05:09", "00:30:00"]
    assert "expected a clock time" in files.refusal("time,hall.wake\n1,24:00\n")
