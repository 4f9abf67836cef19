"""Masking keys, tokens and passwords in text that is about to be shown or stored.

A secret is known by its issuer's prefix or by the words around it, and never by looking random.
That keeps commit hashes and ids readable.
"""

import json
import re
from functools import cache

import orjson

MASK = "[masked]"

_ISSUED = {
    r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{8,}": "sk-",
    r"(?:sk|gl(?:pat|dt|rt|ptt)|xox[abeprs]|xapp|xai|pplx|tvly|GOCSPX)"
    r"-(?=[\w-]*[A-Z\d])(?=[\w-]*[A-Za-z\d]{12})[\w-]{16,}": (
        "sk- glpat- gldt- glrt- glptt- xox xapp- xai- pplx- tvly- gocspx-"
    ),
    r"(?:gh[pousr]|github_pat|[sr]k_(?:live|test)|whsec|gsk|dop_v1|shp(?:at|ss)|lin_api|sbp|ntn)"
    r"_\w{16,}|(?:npm|hf|r8)_[A-Za-z\d]{30,}": (
        "ghp_ gho_ ghu_ ghs_ ghr_ _pat_ k_live_ k_test_ whsec_ gsk_ dop_ shp lin_api_ sbp_ ntn_ "
        "npm_ hf_ r8_"
    ),
    r"pypi-Ag[\w-]{16,}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}|hv[sb]\.[\w-]{20,}|AGE-SECRET-KEY-1\w+"
    r"|SG\.[\w-]{16,}\.[\w-]{16,}|A[KS]IA[A-Z\d]{16}\b|eyJ[\w-]{8,}\.eyJ[\w-]*(?:\.[\w-]*)?": (
        "pypi-ag aiza ya29. hvs. hvb. age-secret sg. akia asia eyj"
    ),
}
_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase)|_pass|_pwd|secret(?:[_-]?key(?:_base)?)?|token|credentials?"
    r"|(?:api|access|account|auth|private|signing|encryption|master|license|subscription)[_-]?key"
    r"|(?-i:_KEY|_PAT|_AUTH))"
)
# What a shell would run or fill in is never masked, so that a command still shows what it does.
_BARE = r"[^\s\"'`$;&|<>(){}\[\]\\,=:](?:[^\s\"'`$;&|<>(){}\[\]\\,]|\$(?![({]))*"
_VALUE = rf"""(?:\\?["'](?P<quoted>[^\s"'`$\\](?:[^\n"'`$\\]|\$(?![({{]))*)|(?P<bare>{_BARE}))"""
_OPTIONS = r"\b[^\n|;&]{0,500}? "
_PATTERNS = {
    **{rf"(?<![A-Za-z\d])(?P<issued>{pattern})": hints for pattern, hints in _ISSUED.items()},
    r"(?s)(?P<block>-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{0,40}-----|\Z))": (
        "-----begin"
    ),
    r"(?P<tail>\A[^-]*-----END [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,9}-----)": "-----end",
    r"://[^\s/:@]{0,200}:(?P<password>[^\s/$`][^\s/`(]{0,200})@"
    r"|(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<hook>[\w/-]{16,})"
    r"|[?&](?:key|sig|signature|X-Amz-Signature)=(?P<parameter>[\w%.+/-]{16,})": "://",
    r"(?i)authorization\\?[\"']?\s{0,3}[:=]\s{0,3}\\?[\"']?(?:[a-z]{3,9} )?"
    r"(?P<header>[\w.+/=~-]{8,})|\bbearer (?=[a-z._-]*\d)(?P<bearer>[\w.+/=~-]{8,})"
    r"|\bcookie: ?(?P<cookie>[\w-]+=[^\n\"'`$\\]{8,})": "authorization bearer cookie",
    rf"\bcurl{_OPTIONS}(?:-u ?|--user[ =])[\"']?[^\s:]{{0,99}}:(?P<user>[^\s\"'`$;&|]+)": "curl",
    rf"\b(?:(?:mysql|mariadb)\w*{_OPTIONS}-p|sshpass -p ?"
    rf"|redis-cli{_OPTIONS}-a |login{_OPTIONS}-p )"
    + _VALUE: "mysql mariadb sshpass redis-cli login",
    rf"(?i){_SECRET_NAME}(?:\\?[\"']?[ \t]{{0,3}}(?P<sign>:=|=>|[:=]| is )[ \t]{{0,3}}| )"
    + _VALUE: "pass _pwd secret token credential key _pat _auth",
}
"""Each pattern, and the words of which a text must have one. Looking for those is much faster."""
_HINTS = [(hint, pattern) for pattern, hints in _PATTERNS.items() for hint in hints.split()]
_JSON_STRING = rb'"[^"\\]*(?:\\.[^"\\]*)*"'
_NOT_SECRET = re.compile(
    r"(?i)true|false|none|null|nil|undefined|required|str(?:ing)?|\*+|\d{1,5}|[~.]*/[a-z/._-]*"
)
_SHORTEST = 4


def masked(text: str, keep_length: bool = False) -> str:
    """With `keep_length`, a mask is padded, so that a stored result keeps its size."""

    def replace(match: re.Match[str]) -> str:
        group = match.lastgroup or ""
        secret, (start, end) = match[group], match.span(group)
        if MASK in secret or (group in ("quoted", "bare") and not _is_secret(match, group)):
            return match[0]
        mask = MASK.ljust(len(secret), "*") if keep_length else MASK
        return match.string[match.start() : start] + mask + match.string[end : match.end()]

    lower = text.lower()
    for pattern in {pattern: None for hint, pattern in _HINTS if hint in lower}:
        text = _compiled(pattern).sub(replace, text)
    return text if keep_length or MASK not in text else re.sub(r"(?<=\[masked\])\*+", "", text)


def masked_json(data: bytes) -> bytes:
    """Masks the strings in JSON or JSON lines, and leaves every other byte as it is."""

    def replace(match: re.Match[bytes]) -> bytes:
        key, gap, literal = match.groups(b"")
        try:
            text: str = orjson.loads(literal)
        except orjson.JSONDecodeError:  # Half of a surrogate pair is not valid Unicode.
            text = json.loads(literal.decode(errors="replace"), strict=False)
        safe = masked(text, keep_length=True)
        if key and _compiled(rf'(?i){_SECRET_NAME}"').search(key.decode()) and MASK not in safe:
            safe = masked(f'secret="{safe}', keep_length=True).removeprefix('secret="')
        return match[0] if safe == text else key + gap + json.dumps(safe).encode()

    return re.sub(rb'(?:("[\w-]{1,80}")(\s*:\s*))?(%s)' % _JSON_STRING, replace, data)


def _is_secret(match: re.Match[str], group: str) -> bool:
    """Prose and code also put words after "token" or "password", so the value's form counts."""
    value, before = match[group], match.string[max(0, match.start() - 40) : match.start(group)]
    if len(value) < _SHORTEST or _NOT_SECRET.fullmatch(value):
        return False
    if "sign" not in match.re.groupindex:  # It is the value of an option that takes a password.
        return True
    is_plain = re.fullmatch(r"[A-Za-z_.-]+[.!?:]?|[A-Za-z][\w-]*[./][a-z._/-]+(?::\d+)*:?", value)
    if match["sign"] is None:
        is_option = re.search(r"(?<![\w-])--[\w-]+ \\?[\"']?$", before)
        return not value.startswith("-") if is_option else _looks_made_up(value)
    if match["sign"] == " is ":
        return group == "quoted" or not is_plain
    is_variable = re.search(r"(?:[A-Z]|--[\w-]+|[?&;]\w+)=$|[A-Z]{3}: ?$", before)
    is_code = match.string[match.end() : match.end() + 1] in ("(", "[")
    return group == "quoted" or (not is_code and bool(is_variable or not is_plain))


def _looks_made_up(value: str) -> bool:
    """A word that follows "password" after a mere space has to mix letters and digits."""
    return re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[^./:]{7,}\.?", value) is not None


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """Compiling takes longer than a small report may, so it waits until a pattern is needed."""
    return re.compile(pattern)
