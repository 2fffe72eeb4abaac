from datetime import datetime, time

import pytest
from babel.dates import format_time
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from memchat import MemChatError
from memchat.formats.day_periods import LANGUAGES
from memchat.forwarding import format_forwarded_text

LRM = "\u200e"
EXPECTED_TIME = datetime(2024, 3, 25, 21, 5)


def get_speakers_and_texts(messages):
    return [(message.speaker, message.text) for message in messages]


@pytest.mark.parametrize(
    "header",
    [
        "25/03/2024, 21:05 -",
        "3/25/24, 9:05\u202fPM -",
        "25/03/2024 21:05 -",
        "25-03-2024 21:05 -",
        "25/03/2024 à 21:05 -",
        "25/3/24, 9:05\u00a0p.\u00a0m. -",
        "25.03.24, 9:05 abends -",
        "25/03/24, 9:05 da noite -",
        "25.3.2024 klo 21.05 -",
        "25.03.2024 ÖS 9:05 -",
        "25.03.24 г., 21:05 ч. -",
        "2024-03-25, 21 h 05 -",
        "2024. 03. 25. 21:05 -",
        "2024. 3. 25. 오후 9:05 -",
        "2024/3/25 晚上9:05 -",
        "2024/03/25 午後9:05 -",
        "21:05, 25/03/2024 -",
        "25/3/67 21:05 -",
        "25/3/2567 21:05 -",
        "25/3/24, रात 9:05 -",
        "\u200f٢٥\u200f/٣\u200f/٢٠٢٤، ٩:٠٥ م -",
        "[25/03/2024, 21:05:00]",
        "[25.03.2024, 21.05.00]",
        "[3/25/24, 9:05:00\u202fPM]",
        "[2024/3/25 下午9:05:00]",
        "[9:05 pm, 25/03/2024]",
        "25/03/2024, 21:05:00:",
    ],
)
def test_parses_localized_headers(read_export, header):
    (message,), _ = read_export("a.txt", f"{header} Zoë: see you at 10:30: bring cake\n")
    assert (message.at, message.speaker) == (EXPECTED_TIME, "Zoë")
    assert message.text == "see you at 10:30: bring cake"


@pytest.mark.parametrize(
    ("clock", "hour"),
    [("12:10 AM", 0), ("12:10 pm", 12), ("凌晨12:10", 0), ("中午12:10", 12), ("1:10 nachts", 1)],
)
def test_parses_noon_and_midnight(read_export, clock, hour):
    assert read_export("a.txt", f"25/03/24, {clock} - A: x")[0][0].at.hour == hour


@pytest.mark.parametrize("pattern", ["h:mm a", "B h:mm"])
def test_parses_every_hour_in_every_language(read_export, pattern):
    for language in LANGUAGES:
        clocks = [format_time(time(hour, 5), pattern, locale=language) for hour in range(24)]
        messages, _ = read_export(
            "a.txt", "".join(f"25/03/24, {clock} - A: x\n" for clock in clocks)
        )
        assert [message.at.hour for message in messages] == list(range(24)), language


def test_rejects_an_unknown_day_period(read_export):
    with pytest.raises(MemChatError, match="line 1.*'zork' means before or after noon"):
        read_export("a.txt", "25/03/24, 9:05 zork - A: x")


TEXT_LINES = st.text("abcxyzé😀 :-,.?'\"/", min_size=1, max_size=20).filter(
    lambda s: s == s.strip()
)
PATTERNS = ["%d/%m/%Y, %H:%M - ", "%m/%d/%y, %I:%M\u202f%p - ", "%Y-%m-%d %H.%M - "]
PATTERNS += ["[%d.%m.%y, %H:%M:%S] ", "[%m/%d/%Y %I:%M:%S %p] "]


@seed(7)
@settings(max_examples=120, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(
            st.datetimes(datetime(2010, 1, 1), datetime(2024, 3, 1)),
            st.sampled_from(["Mum", "+44 7700 900123", "Zoë 🎈", "Jo (work)", "李 明"]),
            st.lists(TEXT_LINES, min_size=1, max_size=3).map("\n".join),
        ),
        max_size=12,
    ),
    st.sampled_from(PATTERNS),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\ufeff", LRM, "\u200f"]),
)
def test_generated_chats_round_trip(read_export, rows, pattern, line_end, mark):
    rows = [(at.replace(second=0, microsecond=0), *rest) for at, *rest in sorted(rows)]
    rows.append((EXPECTED_TIME, "Mum", "the 25th settles the order"))
    text = "".join(f"{mark}{at:{pattern}}{name}: {words}\n" for at, name, words in rows)
    messages, skipped = read_export("_chat.txt", text.replace("\n", line_end))
    assert ([(message.at, message.speaker, message.text) for message in messages], skipped) == (
        rows,
        [],
    )


def create_chat(*dates):
    return "".join(f"{date}, 10:00 - A: x\n" for date in dates)


@pytest.mark.parametrize(
    ("dates", "expected_date"),
    [
        (["01/02/24"] * 5_000 + ["13/02/24"], "2024-02-01"),
        (["01/02/24", "02/13/24"], "2024-01-02"),
        (["05/02/24", "01/03/24"], "2024-02-05"),  # month first is not chronological
        (["02/02/24", "03/03/24"], "2024-02-02"),  # both orders agree
        (["24/01/30", "24/01/31", "24/02/01"], "2024-01-30"),
    ],
)
def test_infers_date_order_from_the_whole_file(read_export, dates, expected_date):
    assert str(read_export("a.txt", create_chat(*dates))[0][0].at.date()) == expected_date


@pytest.mark.parametrize("dates", [["01/01/24", "01/02/24"], ["24/01/15", "24/01/16"]])
def test_rejects_an_ambiguous_date_order(read_export, dates):
    with pytest.raises(MemChatError, match=r"a\.txt, line \d: .*day.*month.*--date-order dmy"):
        read_export("a.txt", create_chat(*dates))


def test_date_order_option_must_agree_with_the_file(read_export):
    assert read_export("a.txt", create_chat("01/02/24"), date_order="mdy")[0][0].at.month == 1
    with pytest.raises(MemChatError, match="line 2: the date 13/02/24 cannot be read month first"):
        read_export("a.txt", create_chat("01/02/24", "13/02/24"), date_order="mdy")


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        (create_chat("13/02/2024", "02/14/2024"), "line 2: the date 02/14/2024 cannot be read day"),
        (create_chat("13/02/2024", "31/02/2024"), "line 2: 31/02/2024 is not a date"),
        (
            create_chat("13/02/2024") + "13/02/2024, 25:00 - A: x\nmore\n",
            "line 2: 25:00 is not a time",
        ),
        (create_chat("1402/11/24"), "Gregorian"),
        ("Tuesday evening, Mum: hello", "line 1: no line starts with a date"),
    ],
)
def test_errors_name_the_line(read_export, text, expected_error):
    with pytest.raises(MemChatError, match=expected_error):
        read_export("_chat.txt", text)


def test_skips_android_placeholders_and_notices(read_export):
    lines = [
        'Ana changed the subject to "Trip: June"',
        "Ana: <Media omitted>",
        "Ana: <Médias omis>",
        "Ana: <Без медиафайлов>",
        *["Ana: <Cyfryngau wedi hepgor>"] * 3,
        "Ana: IMG-20240325-WA0001.jpg (fil bifogad)",
        "Ana: IMG-20240325-WA0002.jpg (file attached)\nthe meter reads 4417",
        "Ana: lease.pdf (file attached)\nlease.pdf",
        "Ana: null",
        "Ana: This message was deleted",
        "Ana: Missed voice call",
        "Ana: at six <This message was edited>",
        "Ana: <call me immediately>",
        "Ana: salt omitted",
        "Bob 6'2\": Dad left",
    ]
    messages, skipped = read_export(
        "a.txt", "".join(f"25/03/2024, 21:05 - {line}\n" for line in lines)
    )
    texts = ["the meter reads 4417", "at six", "<call me immediately>", "salt omitted", "Dad left"]
    assert [message.text for message in messages] == texts
    assert [message.edited for message in messages] == [False, True, False, False, False]
    assert len(skipped) == len(lines) - len(texts)


def test_skips_marked_ios_text_in_any_language(read_export):
    text = """[25.03.24, 21:05:00] Perhe: ^Viestit ja puhelut on salattu.
[25.03.24, 21:05:01] ~\u202fAino: ^Eero lisäsi henkilön Aino
^[25.03.24, 21:05:02] Eero: ^kuva jätetty
^[25.03.24, 21:05:03] Eero: uusi auto ^kuva jätetty
^[25.03.24, 21:05:04] Eero: the receipt ^<attached: 00000012-PHOTO-2024-03-25-21-05-04.jpg>
^[25.03.24, 21:05:05] Eero: lease.pdf • ^3 pages ^document omitted
[25.03.24, 21:05:06] ~\u202fAino: hei @\u2068Eero\u2069 ^<Tätä viestiä muokattiin>
[25.03.24, 21:05:07] Eero: ^POLL:
When?
^OPTION: Friday (2 votes)
"""
    messages, _ = read_export("_chat.txt", text.replace("^", LRM))
    assert get_speakers_and_texts(messages) == [
        ("Eero", "uusi auto"),
        ("Eero", "the receipt"),
        ("Aino", "hei @Eero"),
        ("Eero", "POLL:\nWhen?\nOPTION: Friday (2 votes)"),
    ]


def test_unreliable_marks_hide_no_message(read_export):
    text = f"[25/03/24, 21:05:00] You added Bo\n{LRM}[25/03/24, 21:05:01] Bo: {LRM}Hello"
    assert get_speakers_and_texts(read_export("_chat.txt", text)[0]) == [("Bo", "Hello")]


def test_keeps_dated_lines_inside_a_message(read_export):
    body = "plan\n\n26/03/24 10:00 - dentist\n[01/01/24, 09:00:00] Bo: a pasted line"
    messages, skipped = read_export("a.txt", f"Our chat\n25/03/24, 21:05 - Ana: {body}\n")
    assert (get_speakers_and_texts(messages), skipped) == (
        [("Ana", body)],
        ["line above the first message"],
    )


def test_diary_is_not_detected_as_whatsapp(read_export):
    assert (
        len(read_export("a.txt", "25/03/24, 21:05 - saw the dentist\n26/03/24, 08:00 - ran")[0])
        == 2
    )


def read_lines(read_export, *lines, name="_chat.txt"):
    """In `lines`, ^ stands for U+200E and % for U+200F."""
    text = "\n".join(lines).replace("^", LRM).replace("%", "\u200f")
    return get_speakers_and_texts(read_export(name, text)[0])


@pytest.mark.parametrize("header", ["25/03/2024, 21:05 - ", "[25/03/2024, 21:05:00] "])
@pytest.mark.parametrize(
    "text",
    [
        "Missed voice call. Try me after eight",
        "Video call, 5 minutes from now?",
        "Guess who changed the group description",
        "Who created this group",
        "Messages and calls are end-to-end encrypted so the PIN is safe here",
        "She teaches <mixed media>",
        "<social media>",
        "The winner is <name omitted>",
        "Picnic: https://maps.google.com/?q=50.1,6.9",
        "This message was deleted by admin, sorry, it said 7pm",
    ],
)
def test_keeps_messages_that_resemble_notices(read_export, header, text):
    assert read_lines(read_export, f"{header}Ida: hi", f"{header}Ida: {text}")[1:] == [
        ("Ida", text)
    ]


@pytest.mark.parametrize(
    "line",
    [
        "Ida added you to a group in the community: Choir",
        "+44 7700 900001 changed this group's settings to allow: only admins",
        "Ida hat dich zu einer Gruppe der Community hinzugefügt: Chor",
        "^Ida lade till dig i gruppen: Kören",
        "Ida lisäsi sinut ryhmään tässä yhteisössä: Kuoro",
        "Ida: Пропущенный аудиозвонок",
        "Ida: Пропущенный видеозвонок",
        "Ida: Gemiste spraakoproep",
        "Ida: Gemiste video-oproep. Tik om terug te bellen",
        "Ida: %تم حذف هذه الرسالة",
    ],
)
def test_skips_android_notices_with_a_colon(read_export, line):
    speakers = ["Ida", "Ida from the tennis club", "^+44 7700 900002"]
    lines = [line, *(f"{speaker}: hi" for speaker in speakers)]
    messages = read_lines(read_export, *(f"25/03/2024, 21:05 - {line}" for line in lines))
    assert messages == [(speaker.strip("^"), "hi") for speaker in speakers]


def test_skips_ios_notices_of_a_group_whose_name_has_a_colon(read_export):
    lines = ["Trip: June: ^Viestit on salattu.", "Ida: hi", "Trip: June: ^Ida lisäsi sinut"]
    messages = read_lines(read_export, *(f"[25.03.24, 21:05:00] {line}" for line in lines))
    assert messages == [("Ida", "hi")]


def test_skips_ios_notices_that_lost_their_marks(read_export):
    lines = ["Choir: Ida created this group", "Ida: hi", "Ida: Voice call, 3 min"]
    messages = read_lines(read_export, *(f"[25.03.24, 21:05:00] {line}" for line in lines))
    assert messages == [("Ida", "hi")]


def test_skips_right_to_left_notices_but_not_marked_messages(read_export):
    messages = read_lines(
        read_export,
        "[25/3/2024، 9:05:00 م] العائلة: %الرسائل والمكالمات مشفرة تمامًا بين الطرفين.",
        "[25/3/2024، 9:05:01 م] هدى: %أضاف سامي هدى",
        "[25/3/2024، 9:05:02 م] هدى: المفتاح تحت السجادة",
        "%[25/3/2024، 9:05:03 م] هدى: %لم يتم إدراج الصورة",
        "%[25/3/2024، 9:05:04 م] هدى: الفاتورة %<المُرفق: 00000012-PHOTO.jpg>",
        "[25/3/2024، 9:05:05 م] سامي: %شكرا",
        "[25/3/2024، 9:05:06 م] سامي: %مكالمة صوتية. %لم يتم الرد",
    )
    assert messages == [("هدى", "المفتاح تحت السجادة"), ("هدى", "الفاتورة"), ("سامي", "شكرا")]


def test_reads_the_desktop_layout(read_export):
    lines = [
        "- Ida changed settings: only admins can edit",
        "You: my locker is 41",
        "Ida: [Forwarded] I moved to Oslo\nlast week",
        "Ida: [Forwarded] <video omitted>",
        "Ida: [Forwarded]",
        "Ida: <video omitted> the recital",
        "Ida: <document omitted> score.pdf",
        "Ida: <album message>",
        "Ida: <unknown message>",
        "- [Call]",
    ]
    assert read_lines(read_export, *(f"[7/25/26, 9:05:00 PM] {line}" for line in lines)) == [
        (None, "my locker is 41"),
        ("Ida", format_forwarded_text("I moved to Oslo\nlast week")),
        ("Ida", "the recital"),
    ]


@pytest.mark.parametrize(
    ("introduction", "pasted"),
    [
        ("see below:", "[25/03/2024, 11:30:00] Bo: I will pay"),
        ("see below", "[25/03/2024, 08:00:00] Vet: fast her\n[25/03/2024, 08:01:00] Ida: ok\nok"),
        ("see below", "[14/01/2024, 08:00:00] Bo: I will pay"),
        ("see below", "[25/03/2024, 11:00:00] Bo: morning"),
        ("see below:", "[01/14/2024, 08:00:00] Vet: from a US phone"),
    ],
)
def test_pasted_lines_stay_in_their_message(read_export, introduction, pasted):
    assert read_lines(
        read_export,
        "[25/03/2024, 11:00:00] Bo: morning",
        f"[25/03/2024, 12:00:00] Ida: {introduction}",
        pasted,
        "[25/03/2024, 12:01:00] Bo: thanks",
    ) == [("Bo", "morning"), ("Ida", f"{introduction}\n{pasted}"), ("Bo", "thanks")]


@pytest.mark.parametrize(
    "times",
    [
        ["25/03/2024, 11:00", "25/03/2024, 18:00", "25/03/2024, 10:00", "25/03/2024, 18:01"],
        ["25/03/2024, 11:00", "25/06/2024, 11:00", "26/03/2024, 11:00", "26/06/2024, 11:00"],
    ],
    ids=["late delivery", "wrong clock"],
)
def test_out_of_order_messages_stay_separate(read_export, times):
    lines = [f"{at} - {speaker}: {at}" for at, speaker in zip(times, "ABAB", strict=True)]
    assert read_lines(read_export, *lines) == list(zip("ABAB", times, strict=True))


@pytest.mark.parametrize(
    "lines",
    [
        ["03/05/24, 10:00 - You were added", "08/04/24, 10:00 - A: x", "09/04/24, 10:00 - A: x"],
        ["[03/05/24, 10:00:00] A: ^Salattu", "[08/04/24, 10:00:00] A: x"],
        ["05/03/24, 10:00 - A: see:", "06/01/24, 10:00 - C: x", "07/03/24, 10:00 - A: x"],
    ],
)
def test_out_of_order_notices_and_pastes_do_not_decide_the_date_order(read_export, lines):
    with pytest.raises(MemChatError, match="--date-order"):
        read_lines(read_export, *lines)
