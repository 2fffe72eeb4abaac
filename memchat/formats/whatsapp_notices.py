"""The fixed texts that WhatsApp generates: placeholders, deletions, calls and group events.

They are localized, so their syntax is matched wherever it suffices, and their wording otherwise.
"""

import re
from collections.abc import Container
from functools import lru_cache

from memchat.formats.interface import DELETED, NOTICE, Skipped
from memchat.formats.plain_text import normalize_text

# iOS puts one of these before every generated text, according to the locale's direction.
LTR_MARK, RTL_MARK = "\u200e", "\u200f"

_MARK = f"[{LTR_MARK}{RTL_MARK}]"
_MIN_MARKED_NOTICE_WORDS = 3


def _join_alternatives(alternatives: str) -> str:
    return "(?:" + "|".join(line.strip() for line in alternatives.strip().splitlines()) + ")"


_OMITTED = _join_alternatives("""
    omitted|weggelassen|ausgeschlossen|omitid[oa]s?|omise?s?|absente?|manquante?|retirée?
    ocultad[oa]|ocult[oa]s?|omess[oaie]|weggelaten|dahil edilmedi|tidak disertakan|отсутствует
    pominięt[oyae]|utelämna[dt]|uteslutits|udeladt|utelatt|pois
""")
_MEDIA_TYPE = _join_alternatives("""
    image|video|audio|sticker|gif|document|contact card|video note|voice message|media|bild|dokument
    kontaktkarte|videonachricht|imagen|vídeo|documento|tarjeta de contacto|vidéo|imagem|áudio
    figurinha|immagine|afbeelding|görüntü|ses|belge|çıkartma|gambar|stiker|изображение|видео
    видеофайл|аудиофайл|стикер|документ
""")
_MEDIA_WORD = _join_alternatives(r"""
    \b(?:multi)?m[eéií]di(?:as?|e[nr]?|á|at|ów)\b
    медиа|медіа|medya|وسائط|رسانه|מדיה|मीडिया|মিডিয়া|媒体|媒體|メディア|미디어|สื่อ
    πολυμέσ|phương tiện|fișier
""")
_FILE_NAME = r"[^<>\n]{1,200}\.\w{2,5}"
_FILE_ATTACHED = _join_alternatives("""
    file attached|datei angehängt|archivo adjunto|fichier joint|arquivo anexado|ficheiro anexado
    file allegato|bestand bijgevoegd|файл добавлен|dosya ekli|file terlampir|الملف مرفق|קובץ מצורף
""")
_LOCATION = _join_alternatives("""
    location|standort|ubicación|localisation|position|localização|posizione|locatie|konum|lokasi
    местоположение|местонахождение|геопозиция|الموقع|מיקום
""")
_ATTACHMENT_TAG = _join_alternatives(rf"""
    <[^<>:\d]{{2,24}}: ?{_MARK}*\d+-{_FILE_NAME}>
    <(?:attached|anhang|adjunto|pièce jointe|anexado|allegato|bijlage) ?: ?{_FILE_NAME}>
    <{_MEDIA_TYPE} {_OMITTED}>|<(?:album|unknown) message>
""")
_PLACEHOLDER_LINE = re.compile(
    _join_alternatives(rf"""
        {_ATTACHMENT_TAG}
        <[^<>\n]{{0,30}}(?:{_MEDIA_TYPE}|{_MEDIA_WORD})[^<>\n]{{0,12}} {_OMITTED}>
        <(?=[^<>\d=/]{{4,40}}>)(?!(?-i:[a-z])|[a-z]+>|social )[^<>]*{_MEDIA_WORD}[^<>]*>
        (?:{_FILE_NAME}(?: • [^\n]{{1,30}})? )?{_MEDIA_TYPE} {_OMITTED}
        {_FILE_NAME}(?: • [^\n]{{1,30}})? (?:{_ATTACHMENT_TAG}|\({_FILE_ATTACHED}\)|<attached>)
        <document omitted> {_FILE_NAME}
        [A-Z]{{3}}-\d{{8}}-WA\d+\.?\w* \([^()]+\)
        {_LOCATION} ?: https://(?:maps\.google\.com/\?q=[-\d.]+,[-\d.]+|foursquare\.com/v/\w+)
        live location shared|live-standort wird geteilt\.?|ubicación en tiempo real compartida
        لم يتم إدراج (?:الصورة|الفيديوهات|المقاطع الصوتية|صورة GIF)|התמונה הושמטה
    """),
    re.IGNORECASE,
)
_MARKED_FILE_LINE = re.compile(rf"{_MARK}+{_FILE_NAME} \([^()]+\)")  # Android, in most languages
_ATTACHED_FILE_NAME = re.compile(rf"<[^<>:]{{2,24}}: ?({_FILE_NAME})>|^({_FILE_NAME}) \([^()]+\)$")
# iOS puts the placeholder after the caption, and the desktop app before it.
_PLACEHOLDER_BESIDE_CAPTION = re.compile(
    rf"(?:(?:\s|{_MARK}){_ATTACHMENT_TAG}|{_MARK}{_MEDIA_TYPE} {_OMITTED})\s*$"
    rf"|^{_ATTACHMENT_TAG}\s",
    re.IGNORECASE,
)
_FORWARDED_PREFIX = re.compile(rf"{_MARK}*\[Forwarded(?: many times)?\](?:\s+|$)")
_EDIT_SUFFIX = re.compile(
    rf"(?<=\S) {_MARK}+<(?!{_MEDIA_TYPE} {_OMITTED})[^<>:\d]{{8,60}}>\s*$|{_MARK}?<[^<>\n]{{0,40}}"
    + _join_alternatives("""
        message was edited|wurde bearbeitet|se editó|mensagem editada|foi editada|a été modifié
        è stato modificato|is bewerkt|сообщение изменено|mesaj düzenlendi|pesan ini diedit
        تم تعديل هذه الرسالة|ההודעה נערכה
    """)
    + r"[^<>\n]{0,40}>\s*$",
    re.IGNORECASE,
)
_DELETED = _join_alternatives("""
    this message was deleted(?: by (?:an )?admin(?: [^,.!?]{1,40})?)?
    you deleted this message(?: as admin)?
    diese nachricht wurde gelöscht|du hast diese nachricht gelöscht
    se eliminó este mensaje|eliminaste este mensaje|este mensaje fue eliminado
    ce message a été supprimé|vous avez supprimé ce message
    mensagem apagada|ess?t?a mensagem foi (?:apagada|eliminada)|(?:você )?apagou ess?t?a mensagem
    questo messaggio è stato eliminato|hai eliminato questo messaggio
    dit bericht is verwijderd|(?:u|je) (?:hebt|heeft) dit bericht verwijderd
    данное сообщение удалено|вы удалили (?:данное|это) сообщение|это сообщение удалено
    bu mesaj silindi|bu mesajı sildiniz
    pesan ini (?:telah )?dihapus|anda (?:telah )?menghapus pesan ini
    تم حذف هذه الرسالة|(?:لقد|أنت) حذَ?فتَ? هذه الرسالة|הודעה זו נמחקה|מחקת (?:את ההודעה הזו|הודעה זו)
""")
_MISSED_CALL = _join_alternatives("""
    (?:missed|silenced) (?:group )?(?:voice|video) call
    verpasster (?:gruppen-?)?(?:sprach|video)anruf
    (?:llamada(?: de voz)?|videollamada)(?: grupal)? perdida
    appel (?:vocal|vidéo)(?: de groupe)? manqué
    (?:(?:chamada|ligação) de (?:voz|vídeo)|videochamada) perdida
    (?:chiamata vocale|videochiamata)(?: di gruppo)? persa
    gemiste? (?:groeps)?(?:spraak|video-?)(?:oproep|gesprek)
    пропущенный (?:групповой )?(?:аудио|видео|голосовой )звонок
    cevapsız (?:sesli|görüntülü) arama|panggilan (?:suara|video) tak terjawab
    مكالمة (?:صوتية|فيديو) فائتة|שיחה קולית שלא נענתה|שיחת וידאו שלא נענתה
""")
_CALL_BACK = _join_alternatives("""
    (?:tap|click) to call back|zum zurückrufen tippen
    toca para (?:volver a llamar|devolver la llamada)
    appuyez pour rappeler|toque para (?:retornar|ligar de volta)|tocca per richiamare
    tik om terug te bellen|нажмите, чтобы перезвонить
""")
# These have a speaker on every platform.
_MESSAGE_NOTICE = re.compile(
    rf"(?:(?P<deleted>{_DELETED})|{_MISSED_CALL}(?:[,.]? {_CALL_BACK})?"
    r"|waiting for this message(?:\. this may take a while)?)\.?",
    re.IGNORECASE,
)
# These have a speaker only on iOS, where they are matched if the file has lost its marks.
_IOS_NOTICE = re.compile(
    _join_alternatives(r"""
        messages (?:and calls|to this (?:chat|group)).{0,40} end-to-end encrypt(?:ed|ion)(?:\..*)?
        nachrichten und anrufe sind ende-zu-ende-verschlüsselt\..*
        los mensajes y las llamadas están cifrados de extremo a extremo\..*
        les messages et les appels sont chiffrés de bout en bout\..*
        as mensagens e .{0,12} são protegidas com a criptografia de ponta a ponta.*
        i messaggi e le chiamate sono crittografati end-to-end\..*
        berichten en .{0,12} end-to-end versleuteld\..*
        сообщения и звонки защищены сквозным шифрованием\..*|الرسائل والمكالمات مشفرة.*
        (?:voice|video) call[,.] (?:no answer|answered on other device|\d+ (?:sec|min|hr)(?: • .+)?)
        (?:spraak|video-?)oproep[,.] (?:geen antwoord|\d+ (?:sec|min|uur))
        (?:аудио|видео)звонок[,.] (?:нет ответа|без ответа|\d+ (?:сек|с|мин|ч))
        you.re now an admin|your security code with .{1,60} changed(?:\. tap to learn more)?
    """)
    + r"\.?",
    re.IGNORECASE,
)
_IOS_GROUP_EVENT = re.compile(
    r"(?P<subject>.{1,60}?) "
    + _join_alternatives(r"""
        (?:created group|changed the (?:subject|group name) to) ["“].{1,100}["”]
        created this group|joined using this group.s invite link|changed this group.s icon
        changed the group description|turned (?:on|off) disappearing messages\..{0,200}
        changed their phone number to a new number\..{0,80}
    """)
    + r"\.?"
)
_PHONE_NUMBER = re.compile(r"\+[\d ()‑-]+")
_EVENT_VERB = re.compile(
    r"(?<=\s)"
    + _join_alternatives("""
        (?:added|removed|changed|created|joined|pinned|turned|updated|renamed|deactivated)(?= )
        hinzugefügt|geändert|erstellt|entfernt|beigetreten|añadió|añadiste|cambió|cambiaste|creó
        ajoutée?|modifié|changé|créé|adicionou|mudou|alterou|criou|aggiunto|cambiato|modificato
        creato|toegevoegd|gewijzigd|добавил|изменил|создал|ekledi|değiştirdi|menambahkan|mengubah
    """)
)
# Stems of "group", "encrypted", "call", "deleted", "added", "left" and so on, in Arabic, Hebrew,
# Persian and Urdu.
_RTL_NOTICE_WORD = re.compile(
    _join_alternatives("""
        مجموعة|مشفر|تشفير
        مكالمة|حذف|أضاف|أضفت|إضاف|غادر|أزال|انضم|أنشأ|رمز (?:ال)?أمان|إدراج
        مشرف|جهة اتصال|الرسائل (?:ذاتية|المؤقتة)|حظر|رقم هاتفه
        קבוצה|מוצפנ|שיחה קולית|שיחת וידאו|נמחק|הושמט|צירף|הצטרף|עזב|האבטחה
        گروه|رمزگذاری|تماس (?:صوتی|تصویری)|گروپ|کال
    """)
)


@lru_cache(maxsize=1024)
def is_notice_prefix(label: str) -> bool:
    """Whether the text before a line's first colon starts a notice, and is not a contact's name."""
    text = normalize_text(label)
    initials = [word[0] for word in text.split() if word[0].isalpha()]
    uncapitalized_count = sum(not initial.isupper() for initial in initials)
    return (
        text.startswith("- ")  # the desktop app
        or (len(initials) >= 3 and bool(_EVENT_VERB.search(text)))
        # In most languages but English, Android starts a notice with a mark.
        or (uncapitalized_count >= _MIN_MARKED_NOTICE_WORDS and is_marked_notice(label))
    )


def is_marked_notice(text: str) -> bool:
    if text.startswith(RTL_MARK):  # keyboards insert this mark too, so it is not sufficient
        return bool(_RTL_NOTICE_WORD.search(text))
    return text.startswith(LTR_MARK) and not normalize_text(text).startswith(("@", "http", "~"))


def match_message_notice(text: str) -> Skipped | None:
    """`text` is a whole message, normalized."""
    match = _MESSAGE_NOTICE.fullmatch(text)
    return match and (DELETED if match["deleted"] else NOTICE)


def is_ios_notice(text: str, speakers: Container[str]) -> bool:
    """A group event's subject must be a member: "Guess who created this group" is a message."""
    if match := _IOS_GROUP_EVENT.fullmatch(text):
        subject = match["subject"].removeprefix("~ ")
        return subject == "You" or subject in speakers or bool(_PHONE_NUMBER.fullmatch(subject))
    return bool(_IOS_NOTICE.fullmatch(text))


def is_placeholder_line(line: str) -> bool:
    return bool(
        _PLACEHOLDER_LINE.fullmatch(normalize_text(line)) or _MARKED_FILE_LINE.fullmatch(line)
    )


def find_attached_file_name(line: str) -> str | None:
    match = _ATTACHED_FILE_NAME.search(normalize_text(line))
    return match and (match[1] or match[2])


def strip_placeholder(text: str) -> str:
    has_placeholder_syntax = "<" in text or LTR_MARK in text or RTL_MARK in text
    return _PLACEHOLDER_BESIDE_CAPTION.sub("", text) if has_placeholder_syntax else text


def strip_edit_suffix(text: str) -> str:
    return _EDIT_SUFFIX.sub("", text) if "<" in text else text


def strip_forwarded_prefix(text: str) -> str:
    match = _FORWARDED_PREFIX.match(text)
    return text[match.end() :] if match else text
