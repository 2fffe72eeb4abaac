from datetime import datetime

import pytest


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        (
            "# Cars\n## Van\n- Tyres: 40 psi\n\n## Mini\nTyres: 32 psi\n# Bike\n* Lock 0042",
            ["Cars: Van: Tyres: 40 psi", "Cars: Mini: Tyres: 32 psi", "Bike: Lock 0042"],
        ),
        ("Shed\n---\n- key 4\n\n* * *\n___", ["Shed: key 4"]),
        ("# Call the vet", ["Call the vet"]),
        ("padded\0", ["padded"]),
        ("The van is blue.\n---\nThe car is red.", ["The van is blue.", "The car is red."]),
        ("---\nThe van is blue\n---\nred", ["The van is blue: red"]),
        ("- Ida\n  - likes figs\n- [x] Bo\n  is paid", ["Ida: likes figs", "[x] Bo is paid"]),
        ("Buy:\n- figs\n\n**Sell**\n- van", ["Buy: figs", "Sell: van"]),
        ("3. März Zahnarzt", ["3. März Zahnarzt"]),
        ("one\ntwo\n\n    indented\n\n> quoted", ["one", "two", "indented", "quoted"]),
        (
            "| Who | Size |\n|-|-|\n| Ida | 38 |\n| Bo | 44 | wide |",
            ["Who: Ida, Size: 38", "Bo | 44 | wide"],
        ),
        ("**Gate**: [map](https://example.org) `x_1`", ["Gate: map (https://example.org) x_1"]),
        ("pw a*b*c\\#&copy\n\n[nas]: hunter2", ["pw a*b*c\\#&copy", "[nas]: hunter2"]),
        ("<!-- draft -->\n<div>\nin a tag\n</div>\n\n<call me>", ["in a tag", "<call me>"]),
        ("```sh\n# not a heading\nssh nas\n```", ["# not a heading", "ssh nas"]),
        ("\ufeff---\r\ntags:\r\n  - car\r\n---\r\nvan\r\n", ["van"]),
        ("---\ntitle: Cars: a list\n---\nvan", ["van"]),
    ],
)
def test_splits_markdown_into_notes(read_export, markdown, expected):
    assert [message.text for message in read_export("a.md", markdown)[0]] == expected


@pytest.mark.parametrize(
    ("name", "front_matter", "expected"),
    [
        ("2023-11-05.md", "", datetime(2023, 11, 5)),
        ("diary_20231105.txt", "", datetime(2023, 11, 5)),
        ("25.11.2023.md", "", datetime(2023, 11, 25)),
        ("November 5th, 2023.md", "", datetime(2023, 11, 5)),
        ("2020-01-01.md", "---\ndate: 2023-11-05 08:30\n---\n", datetime(2023, 11, 5, 8, 30)),
        ("a.md", '---\nCreated: "2023-11-05"\n---\n', datetime(2023, 11, 5)),
        ("a.md", "+++\ndate = 2023-11-05\n+++\n", datetime(2023, 11, 5)),
        ("2023-11-05.md", "---\ndate: {{date}}\n---\n", datetime(2023, 11, 5)),
        ("invoice 20239999.md", "", None),
    ],
)
def test_uses_the_date_in_the_front_matter_or_file_name(read_export, name, front_matter, expected):
    (message,), _ = read_export(name, f"{front_matter}swam")
    assert (message.text, message.at) == ("swam", expected)


def test_reports_an_ambiguous_date_instead_of_guessing(read_export, read_directory):
    assert read_export("05-11-2023.md", "swam")[0][0].at is None
    assert read_export("05-11-2023.md", "swam", date_order="dmy")[0][0].at == datetime(2023, 11, 5)
    assert "--date-order" in read_directory({"05-11-2023.md": "swam"})[1][0]
