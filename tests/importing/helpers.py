from datetime import datetime, timedelta

START = datetime(2024, 3, 25, 10)


def format_whatsapp(*rows):
    """Each row is the minutes since `START`, and "Speaker: text"."""
    return "".join(
        f"{START + timedelta(minutes=minutes):%d/%m/%Y, %H:%M} - {line}\n" for minutes, line in rows
    )


def format_csv(*rows):
    """Takes the rows of `format_whatsapp`."""
    return "at,sender,text\n" + "".join(
        f"{START + timedelta(minutes=minutes)},{line.replace(': ', ',')}\n"
        for minutes, line in rows
    )


def create_telegram_export(chat_id, *texts, name="Chat", **fields):
    common = {"type": "message", "from": "Ana", "from_id": "user7", **fields}
    messages = [
        {"id": id_, "date_unixtime": str(1_711_400_700 + 60 * id_), "text": text, **common}
        for id_, text in enumerate(texts, 1)
    ]
    return {"name": name, "id": chat_id, "messages": messages}


def list_texts(chat):
    return [memory.text for memory in chat.history()]


def forget_text(chat, text):
    chat.forget(next(memory.id for memory in chat.history() if memory.text == text))
