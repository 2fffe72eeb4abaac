import time
from decimal import Decimal

import pytest

from memchat.input.amounts import parse_amount
from memchat.input.numbers import parse_number


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,200.50", "1200.5"),
        ("1.200,50", "1200.5"),
        ("1.234.567,89", "1234567.89"),
        ("1,00,000", "100000"),
        ("1 200", "1200"),
        ("1'200", "1200"),
        ("12,5", "12.5"),
        ("0,125", "0.125"),
        (".5", "0.5"),
        ("1 1/2", "1.5"),
        ("2¾", "2.75"),
        ("twenty-five", "25"),
        ("a hundred and twelve", "112"),
        ("two thousand three hundred and fifty one", "2351"),
        ("twelve hundred and five", "1205"),
        ("a couple of", "2"),
        ("half a dozen", "6"),
        ("half a million", "500000"),
        ("two and a half", "2.5"),
        ("2 grand", "2000"),
        ("1.5 lakh", "150000"),
    ],
)
def test_numbers(text, expected):
    assert parse_number(text) == parse_amount(text).value == Decimal(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("£1,200.5", "£1,200.50"),
        ("12,50€", "€12.50"),
        ("€1.200", "€1,200"),
        ("€1.659", "€1.66"),
        ("$.50", "$0.50"),
        ("20 USD", "$20"),
        ("twenty quid", "£20"),
        ("Rs. 500", "₹500"),
        ("R200", "200 rand"),
        ("US$20", "$20"),
        ("A$20", "20 AUD"),
        ("200 zł", "200 PLN"),
        ("300 ISK", "300 ISK"),
        ("50p", "50p"),
        ("a tenner", "£10"),
        ("two fivers", "£10"),
        ("tenner", "£10"),
        ("£5k", "£5,000"),
        ("5k euros", "€5,000"),
        ("£1.2m", "£1,200,000"),
        ("$3bn", "$3,000,000,000"),
        ("5k", "5k"),
        ("5k run", "5k"),
        ("20m of cable", "20 m"),
        ("1h 20min", "80 minutes"),
        ("1h20", "80 minutes"),
        ("1h20m", "80 minutes"),
        ("2 min 30", "150 seconds"),
        ("an hour", "1 hour"),
        ("an hour and a half", "1.5 hours"),
        ("half an hour", "0.5 hours"),
        ("three quarters of an hour", "0.75 hours"),
        ("11st 4", "158 lb"),
        ("5'10\"", "70 inches"),
        ("0.125 kg", "0.125 kg"),
        ("½ litre", "0.5 litres"),
        ("24:30", "24:30"),
        ("1:02:03", "1:02:03"),
        ("20 percent", "20%"),
        ("-5", "-5"),
        ("30 lengths", "30 lengths"),
        ("day 3", "3"),
    ],
)
def test_amounts(text, expected):
    assert str(parse_amount(text)) == expected


@pytest.mark.parametrize("text", ["", "often", "someone", "£", "four fifty", "twenty twenty"])
def test_text_without_one_definite_number_is_no_amount(text):
    assert parse_amount(text) is None


@pytest.mark.parametrize("unit", ["9", "1,11", "1.111", "1 111", "one ", "hundred and ", "1:11"])
def test_repetitive_text_is_parsed_quickly(unit):
    start = time.process_time()
    parse_amount((unit * 400)[:400])
    assert time.process_time() - start < 0.2
