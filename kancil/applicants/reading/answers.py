"""The words and ticks with which offices say yes and no. Each pattern matches a cell's key."""

import re

_YES_WORDS = (
    "(ya|iya|y|yes|1|true|benar|terima|diterima|menerima|penerima|layak|setuju|disetujui|lolos"
    "|lulus|dapat|mendapat|berhak|accepted|approved|awarded|eligible|ada|punya|memiliki|sudah)"
    "(menerima|mendapat)?(seleksi|beasiswa|bantuan|verifikasi|administrasi|scholarship)?"
)
YES = re.compile(f"{_YES_WORDS}|[v√✓✔☑✅ü]\ufe0f?")  # ü is the tick of the Wingdings font
NO = re.compile(
    "tidak|tdk|t|n|no|0|-1|false|salah|bukan|tolak|ditolak|gagal|rejected|denied|ineligible"
    f"|[x×✗✘❌]|(tidak|tdk|tak|bukan|non|not)[-_.]?{_YES_WORDS}"
)


def answer(key: str) -> bool | None:
    return True if YES.fullmatch(key) else False if NO.fullmatch(key) else None
