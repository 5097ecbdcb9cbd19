"""The usual names of a table's columns. Where there are several ranks, a name of an earlier one wins."""

import re

LABELS = (
    ("label", "labels", "class", "target", "标签", "类别"),
    ("category", "classes", "class name", "label name", "species", "breed", "identity", "sentiment", "diagnosis"),
    ("y", "outcome", "class id", "label id", "category id", "person", "tags", "分类"),
)
FILES = (
    *("path", "file", "filename", "file name", "filepath", "file path", "路径", "文件名"),
    *(f"{kind} {part}".strip() for kind in ("image", "img", "audio") for part in ("", "name", "path", "file")),
)
TEXTS = ("text", "review", "message", "sentence", "content", "comment", "tweet", "body", "文本", "评论", "内容")
TITLES = {
    "title",
    "headline",
    "subject",
    "summary",
    "description",
    "caption",
    "question",
    "answer",
    "note",
    "notes",
    "标题",
}
SPLITS = ("split", "set", "subset", "partition", "usage", "is valid")
GROUPS = ("group", "group id")
KNOWN = {*(name for rank in LABELS for name in rank), *FILES, *TEXTS, *SPLITS, *GROUPS, "id"}

# The rows of a table are about one of these, whatever the column's values are.
BEINGS = (
    *("patient", "customer", "client", "user", "speaker", "participant", "person", "individual", "respondent"),
    *("student", "pupil", "employee", "worker", "member", "subscriber", "player", "athlete", "driver", "author"),
    *("writer", "reviewer", "volunteer", "child", "household", "family", "account", "borrower", "donor", "machine"),
    *("name", "full name", "email", "e mail", "mrn", "pid", "uid", "cust", "subj", "proband", "kunde", "maschine"),
    *("paciente", "cliente", "usuario", "paziente", "患者", "病人", "客户", "用户", "姓名"),
)
# These are things if their values are numbers or codes, and categories if they are words.
THINGS = (
    *("subject", "device", "sensor", "unit", "engine", "vehicle", "animal", "mouse", "rat", "cow", "case", "session"),
    *("serial", "asset", "equipment", "turbine", "pump", "battery", "specimen", "recording", "trial", "visitor"),
)
CATEGORIES = {
    *("type", "kind", "category", "cat", "class", "group", "segment", "status", "state", "level", "grade", "tier"),
    *("model", "brand", "plan", "channel", "method", "source", "department", "dept", "diagnosis", "icd", "size"),
    *("town", "city", "country", "county", "region", "district", "zone", "area", "zip", "zipcode", "postcode"),
    *("postal", "location", "site", "store", "shop", "branch", "station", "hospital", "school", "age", "version"),
}
TIMES = {"date", "time", "timestamp", "datetime", "ts", "day", "week", "month", "quarter", "year", "hour", "datum"}
ID_WORDS = "id|ids|uuid|guid|no|nr|nbr|num|number|code|key|ref|name|hash|identifier|编号"
BIRTH = r"birth|\b(dob|d o b|born|bday)\b|geburt|naissance|nacimiento|nascita|出生|生日"
PERSONAL_DATES = re.compile(
    rf"{BIRTH}|\b(since|due)\b|hire|join|sign ?up|regist|built|founded|manufactur|install|expir"
)


def plain(name: str) -> str:
    """`ImageId`, `image_id` and `Image ID` are one name."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def is_id(name: str) -> bool:
    return bool(re.fullmatch(r"(.* )?(id|uuid)|id .*|idx|index|row|编号|序号", plain(name)))


def is_of(name: str, things: tuple[str, ...]) -> bool:
    """Tell whether a name is that of one of some things, as in `patient`, `PatientID`, `subject#` or `id_user`."""
    return bool(re.fullmatch(f"(({ID_WORDS}) ?)?({'|'.join(things)})( ?({ID_WORDS}))?", plain(name)))


def has_id_word(name: str) -> bool:
    return bool(re.search(f"({ID_WORDS})$|^id ", plain(name)))


def speaks_of_categories(name: str) -> bool:
    return not CATEGORIES.isdisjoint(plain(name).split())


def speaks_of_time(name: str) -> bool:
    return not TIMES.isdisjoint(plain(name).split()) or plain(name).endswith(" at")


def is_personal_date(name: str) -> bool:
    """Tell whether a date describes what the row is about, as a birth does, and not when the row was recorded."""
    return bool(PERSONAL_DATES.search(plain(name)))


def is_birth(name: str) -> bool:
    return bool(re.search(BIRTH, plain(name)))


def is_postcode(name: str) -> bool:
    return bool(re.search(r"\b(zip ?(code)?|post(al)? ?code|plz|cep|pin ?code|fips)\b|邮编", plain(name)))


def may_be_id(name: str) -> bool:
    return bool(re.fullmatch(r".*(id|idx|index)|(.* )?no", plain(name)))


def speaks_of_files(name: str) -> bool:
    return plain(name) in FILES or bool(set(plain(name).split()) & {*FILES, "photo", "picture", "clip"})


def is_row_number(name: str) -> bool:
    """As pandas writes its index."""
    return bool(re.fullmatch(r"((unnamed|index level) \d+)?", plain(name)))
