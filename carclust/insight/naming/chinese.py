"""The words that carclust adds to a name, in Chinese, for a table whose headers are."""

import re
from collections.abc import Sequence

WORDS = {
    **{"budget": "经济型", "mid-range": "中端", "premium": "高端", "top-end": "顶级"},
    **{"products": "产品", "models": "型号", "rows": "记录", "mixed": "其他"},
}
_PHRASES = (
    (r"up to (.+)", r"\1以下"),
    (r"(\d[kM]?)\+(.*)", r"\1\2以上"),
    (r"(\d{4}) or later", r"\1年及以后"),
    (r"(\d{4}) or earlier", r"\1年及以前"),
    (r" and more$", "等"),
    (r", | and | or ", "、"),
    (r"^priced ", "价格"),
    (r"^with ", "有"),
    (r"^not? ", "无"),
    (r"(?<=[\u3400-\u9fff]) (?=\d)", ""),
)


def is_chinese(headers: Sequence[str]) -> bool:
    """Whether most headers have Chinese characters, and none has Japanese or Korean ones."""
    if re.search("[\u3040-\u30ff\uac00-\ud7af]|価|売", "".join(headers)):
        return False
    return sum(bool(re.search("[\u3400-\u9fff]", h)) for h in headers) > len(headers) / 2


def translated(phrase: str) -> str:
    """A claim's phrase."""
    for english, chinese in _PHRASES:
        phrase = re.sub(english, chinese, phrase)
    return phrase
