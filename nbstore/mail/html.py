"""The text of an HTML part as its reader sees it."""

import re
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

# The parser's time grows with the square of the nesting depth, so it gets this much at a time.
_SLICE = re.compile(r".{1,100000}[^<]*", re.S)
_NOT_SHOWN = re.compile(r"<(?:!--.*?(?:-->|\Z)|(style|script)\b(.*?)(?:</\1\s*>|\Z))", re.S | re.I)
_WORD_BREAK = re.compile(
    r"<(?=/?+(?:[pP]\b|[bBhH][rR1-6]|[dD][iI]|[tT][dDhHrRiI]|[lL][iI]|[oO][pP]))"
)
_HIDING = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*hidden|(?<![-\w])opacity\s*:\s*0(?![.\d]*[1-9])", re.I
)
_NO_SIZE = re.compile(r"font-size\s*:\s*0(?![.\d]*[1-9])", re.I)
_HINTS = {
    **{hint: re.compile(hint) for hint in ("none", "hidden", "opacity")},
    "font-size": re.compile(r"font-size\s*:\s*0"),
}
_AT_RULE = re.compile(r"@[^{}@;]*+\{(?:[^{}]++|\{[^{}]*+\})*+\}?")
_SIMPLE_SELECTOR = re.compile(r"(?:[a-z]+)?[.#][A-Za-z_][\w-]*", re.A)
_MAX_SELECTORS = 50


def visible_text(html: str) -> str:
    sheets: list[str] = []

    def keep_style_sheet(match: re.Match[str]) -> str:
        sheets.append(match[2] or "")
        return ""

    html = _WORD_BREAK.sub(" <", _NOT_SHOWN.sub(keep_style_sheet, html))
    hidden = _hiding_selectors("".join(sheets))[:_MAX_SELECTORS]
    return " ".join(_shown(piece, hidden) for piece in _SLICE.findall(html))


def _shown(html: str, hidden: list[str]) -> str:
    tree, lowered = LexborHTMLParser(html), html.lower()
    # Asking only about what the source mentions saves most messages any search.
    selectors = [*hidden, "[hidden]"] if "hidden" in lowered else hidden
    doomed = tree.css(",".join(selectors)) if selectors else []
    hints = [hint for hint, sign in _HINTS.items() if sign.search(lowered)]
    for node in tree.css(",".join(f'[style*="{hint}" i]' for hint in hints)) if hints else ():
        style = node.attrs["style"] or ""
        # Layouts set size 0 on a container and a real size inside it.
        if _HIDING.search(style) or (_NO_SIZE.search(style) and not _has_styled_content(node)):
            doomed.append(node)
    for node in doomed:
        if node.tag not in ("html", "body"):
            node.decompose(recursive=False)
    return tree.root.text() if tree.root else ""


def _has_styled_content(node: LexborNode) -> bool:
    return any("style" in inner.attrs for inner in islice(node.traverse(), 1, None))


def _hiding_selectors(sheet: str) -> list[str]:
    """Classes and ids that are always hidden. Rules under `@media` hold on some screens only."""
    if not any(sign.search(sheet.lower()) for sign in _HINTS.values()):
        return []
    rules = (rule.partition("{") for rule in _AT_RULE.sub("", sheet).split("}"))
    return [
        selector
        for selectors, _, style in rules
        if _HIDING.search(style)
        for selector in map(str.strip, selectors.rpartition(">")[2].split(","))
        if _SIMPLE_SELECTOR.fullmatch(selector)
    ]
