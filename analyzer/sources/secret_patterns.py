"""Where a text holds keys, tokens and passwords.

A secret is known by its issuer's prefix or by the words around it, and never by looking random.
That keeps commit hashes and ids readable. Each pattern has one named group for the secret.
"""

import re
from collections.abc import Iterator
from functools import cache

_ISSUED = {
    r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{8,}": "sk-",
    r"(?:sk|gl(?:pat|dt|rt|ptt)|xox[abeprs]|xapp|xai|pplx|tvly|GOCSPX)"
    r"-(?=[\w-]{0,60}?[A-Z\d])(?=[\w-]{0,60}?[A-Za-z\d]{12})[\w-]{16,}": (
        "sk- glpat- gldt- glrt- glptt- xox xapp- xai- pplx- tvly- gocspx-"
    ),
    r"(?:gh[pousr]|github_pat|[sr]k_(?:live|test)|whsec|gsk|dop_v1|shp(?:at|ss)|lin_api|sbp|ntn)"
    r"_\w{16,}|(?:npm|hf|r8)_[A-Za-z\d]{30,}": (
        "ghp_ gho_ ghu_ ghs_ ghr_ _pat_ k_live_ k_test_ whsec_ gsk_ dop_ shp lin_api_ sbp_ ntn_ "
        "npm_ hf_ r8_"
    ),
    r"pypi-Ag[\w-]{16,}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}|hv[sb]\.[\w-]{20,}|AGE-SECRET-KEY-1\w+"
    r"|SG\.[\w-]{16,99}\.[\w-]{16,}|A[KS]IA[A-Z\d]{16}\b|eyJ[\w-]{8,999}\.eyJ[\w-]*(?:\.[\w-]*)?": (
        "pypi-ag aiza ya29. hvs. hvb. age-secret sg. akia asia eyj"
    ),
}
_PASSWORD = r"pass(?:word|wd|phrase)|_pass|_pwd"
_NAME = (
    r"(?=[_aceklmpst])"  # Testing the first letter makes the search much faster.
    rf"(?:{_PASSWORD}|secret|token|credentials?|key-data|(?-i:_PAT|_AUTH|\bPASS(?==))"
    r"|(?:api|access|account|auth|private|secret|signing|encryption|master|license)[_ -]?key"
    r"|(?-i:(?<!PRIMARY)(?<!FOREIGN)(?<!PUBLIC)(?<!CACHE)(?<!SORT)(?<!PARTITION)_KEY))"
    # A suffix such as _PROD names another secret, and one such as _FILE names something else.
    r"(?:_(?!file|path|dir|url|name|id|type|len|limit|count|ttl|env|header|field|usage)"
    r"(?:(?-i:[A-Z]{1,20})|\d{1,3}|prod|dev|base)){0,3}"
)
_NAME_HINTS = "pass _pwd secret token credential key _pat _auth"
# A command in a value is never masked, so that a line of shell still shows what it runs.
_NO_COMMAND = r"(?!\$[({]|`)"
_VALUE = (
    r"(?:'(?P<single>[^\n']{1,999})"
    rf"|\\?\"(?P<double>(?:{_NO_COMMAND}[^\n\"\\]){{1,999}})"
    rf"|(?P<bare>(?![$=:])(?:{_NO_COMMAND}[^\s\"';&|<>(){{}}\[\]\\]){{1,999}})(?<![,.]))"
)
_OPTIONS = r"\b[^\n|;&]{0,300}? "
_KEY_LINES = r"(?:(?:\s|\\n|\d+→|[\w-]+: \S+)*+[A-Za-z\d+/=]{16,}+)+"
_PATTERNS = {
    **{rf"(?<![A-Za-z\d])(?P<issued>{pattern})": hints for pattern, hints in _ISSUED.items()},
    rf"PRIVATE KEY[A-Z ]{{0,9}}-----(?P<key>{_KEY_LINES}(?:\s*[A-Za-z\d+/=]+(?=\s*-----))?)"
    # An error's text may have been cut so that only the end of a key is left.
    r"|…(?P<end>[A-Za-z\d+/=\s]{16,999})(?=-----END [A-Z ]{0,20}PRIVATE)": "private",
    r"://[^\s/:@]{0,200}:(?P<password>[^\s/$`][^\s/`(]{0,200})@|://(?P<user>[\w-]{20,200})@"
    r"|(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<hook>[\w/-]{16,})": "://",
    r"[?&](?:key|sig|signature|X-Amz-Signature)=(?P<parameter>[\w%.+/-]{8,})": "key= sig",
    r"(?i)authorization\\?[\"']?\s{0,3}[:=]\s{0,3}\\?[\"']?(?:[a-z]{3,9} )?"
    r"(?P<header>[\w.+/=~-]{8,})|\bbearer (?=[a-z._-]{0,60}\d)(?P<bearer>[\w.+/=~-]{8,})"
    r"|\bcookie: ?(?P<cookie>[\w-]+=[^\n\"'`$\\]{8,})"
    r"|\"auth\": ?\"(?P<docker>[A-Za-z\d+/=]{12,})": "auth bearer cookie",
    rf"\bcurl{_OPTIONS}(?:-u ?|--user[ =])[\"']?[^\s:]{{0,99}}:(?P<user>[^\s\"'`$;&|]+)": "curl",
    rf"\b(?:(?:mysql|mariadb)\w{{0,9}}{_OPTIONS}-p|sshpass -p ?|redis-cli{_OPTIONS}-a | pass:"
    rf"|(?<= )login{_OPTIONS}-p |secret set{_OPTIONS}(?:--body|-b)[ =]){_VALUE}": (
        "mysql mariadb sshpass redis-cli login secret pass:"
    ),
    rf"\becho {_VALUE}[\"']? *\|[^\n|;&]{{0,300}}--(?:password-stdin|with-token)": "-stdin -token",
    # A line of a .env file, whose value needs no quotes whatever it holds.
    rf"(?im)^(?:[ \t]*\d+[→\t])?[+-]?(?:export )?(?-i:[A-Z\d_]{{0,60}}?){_NAME}(?-i:(?<![a-z]))="
    rf"(?![\"']|(?-i:\$[A-Z_]+$))(?P<line>(?:{_NO_COMMAND}\S){{1,999}})\r?$": _NAME_HINTS,
    rf"(?i){_NAME}>(?P<element>[^\s<]{{4,999}})</": "</",
    rf"(?i){_NAME}(?:\\?[\"']?\]?(?P<sign>(?:: \w{{1,9}})? ?(?::=|=>|=)|:| is| provided:"
    rf"|(?<=[\"']),(?= ?[\"'])|\s{{1,40}}value:)[ \t]{{0,3}}| ){_VALUE}": _NAME_HINTS,
}
"""Each pattern, and the words of which a text must have one. Looking for those is much faster."""
_HINTS = [(hint, pattern) for pattern, hints in _PATTERNS.items() for hint in hints.split()]
_NOT_SECRET = (
    r"(?i)true|false|none|null|nil|undefined|required|str(?:ing)?|bytes\d*|.{0,3}|\*+|\d{1,5}"
    r"|[~.]*/[a-z/._-]*|\$\w+|https?://\S*|[<{\[].*[>}\]]|\w*(?:password|secret|token)"
)
_WORD_OR_PATH = r"[A-Za-z_.-]+[!?:]?|[A-Za-z][\w-]*[./][a-z._/-]+(?::\d+)*:?"


def secrets_in(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each secret. They may overlap."""
    lower = text.lower()
    for pattern in {pattern: None for hint, pattern in _HINTS if hint in lower}:
        for match in _compiled(pattern).finditer(text):
            group = match.lastgroup or ""
            if group not in ("single", "double", "bare", "line") or _is_secret(match, group):
                yield match.span(group)


def is_secret_name(name: str) -> bool:
    """Whether a variable or a field of this name holds a secret."""
    return _compiled(rf"(?i){_NAME}$").search(name) is not None


def _is_secret(match: re.Match[str], group: str) -> bool:
    """Prose and code also put words after "token" or "password", so the value's form counts."""
    value, before = match[group], match.string[max(0, match.start() - 40) : match.start(group)]
    if _compiled(_NOT_SECRET).fullmatch(value) and not (group == "line" and value[0] == "$"):
        return False
    if "sign" not in match.re.groupindex:  # Its place alone makes it one.
        return True
    if (sign := match["sign"]) is None:
        is_option = re.search(r"(?<![\w-])--[\w-]+ \\?[\"']?$", before)
        return not value.startswith("-") if is_option else _looks_made_up(value)
    if sign == ",":  # It is a call such as define('DB_PASSWORD', ...), or a mere list of names.
        return _looks_made_up(value)
    if group != "bare":
        return not value[0].isspace()
    if match.string[match.end() : match.end() + 1] in ("(", "["):
        return False
    if not _compiled(_WORD_OR_PATH).fullmatch(value):
        return True
    is_setting = (
        rf"(?:[A-Z][_\d]*|--[\w-]+|[?&;]\w+)=$|(?:[A-Z]{{3}}|value): *$|(?i:{_PASSWORD})(?:=|: *)$"
    )
    return "." not in value and _compiled(is_setting).search(before) is not None


def _looks_made_up(value: str) -> bool:
    """It mixes letters and digits, and is no file name."""
    return (
        _compiled(r"(?=.*\d)(?=.*[A-Za-z])(?:[^\s./:]{7,}|[^\s.:]{30,})").fullmatch(value)
        is not None
    )


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """Compiling them all takes longer than a small report may, so each waits until it is needed."""
    return re.compile(pattern)
