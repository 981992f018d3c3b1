"""Columns that a model must not be given unless somebody asks for them by name."""

import re

import numpy as np
import pandas as pd

from kancil.applicants.reading.numbers import is_number
from kancil.applicants.reading.text import key, keys, single_spaced

_ROW_NUMBER = "a row number"
_IDENTIFIER = "an identifier"
_CONTACT = "a phone number or e-mail address"
_GENDER = "gender"
_RELIGION = "religion"
_DATE = "a date"

# Matched against whole words of the header, in this order.
_HEADERS = {
    _ROW_NUMBER: r"^(no|nomor|nomer|nr|num|number|row|baris|index|idx|unnamed \d+)$|urut|urutan"
    r"|nourut|row (no|number)",
    _GENDER: r"gender|jender|sex|kelamin|jeniskelamin|jenkel|jk|jns kel|^j k$|l p|p l|^lp$|m f",
    _RELIGION: r"agama|religion|religious|kepercayaan|keyakinan|faith",
    _CONTACT: r"hp|nohp|telp|notelp|tlp|telepon|telpon|ponsel|phone|telephone|handphone|whatsapp"
    r"|wa|email|e mail|surel|kontak|contact",
    _IDENTIFIER: r"id|uuid|nim|n i m|npm|nrp|nis|nisn|nik|nip|ktp|nomor|nomer|rekening"
    r"|^no (?!of\b)\w+|(student|applicant|registration|account) (no|number|code)"
    r"|kode (peserta|pendaftar\w*|mahasiswa|siswa)",
    "a name": r"(?<!school )(?<!course )(?<!program )name|surname|fullname|namalengkap"
    r"|nama(?! (prodi|program|jurusan|fakultas|sekolah))",
    "an address": r"alamat|address|street|^rt$|rw|kode pos|kodepos|postcode|postal|zip",
    "free text": r"^(keterangan|ket|catatan|komentar|alasan|notes?|remarks?|comments?)$",
    _DATE: r"tanggal|tgl|timestamp|ttl|dob|birthdate|(?<!to )date",
}
# Matched against whole cells, without case or spaces.
_CONTENTS = {
    _GENDER: r"l|p|lk|pr|laki-?(laki|2)?|perempuan|pria|wanita|putra|putri|m|f|male|female"
    r"|man|woman",
    _RELIGION: r"islam|muslim|kristen\w*|protestan\w*|kath?olik|catholic|christian\w*|hindu\w*"
    r"|budd?h?a|buddhis[tm]|kh?ong?hucu",
    _CONTACT: r"'?(\+?62|0)-?8[\d-]{8,14}|\+\d[\d()-]{8,18}|[^@]+@[^@]+\.\w+",
    "an address": r"(jl\.|jln|jalan(?!kaki)|gg\.).+",
    _DATE: r"(\d{4}-\d\d-\d\d|\d\d?[-/]\d\d?[-/]\d\d|\d\d?\.\d\d?\.\d{4}|\d\d?[a-z]{3,9}\d{4}).*",
    _IDENTIFIER: r"'?0\d{3,}|'?\d{12,}",
}
_SAMPLE = 5000


def reason_to_leave_out(header: str, cells: pd.Series) -> str | None:
    sample = [each for each in map(key, _filled_sample(cells)) if each]
    if reason := _by_header(header):
        return reason
    if not sample:
        return "empty"
    if len(set(sample)) == 1 and keys(cells).nunique() == 1:
        return "the same in every row"
    for reason, pattern in _CONTENTS.items():
        matches = [each for each in sample if re.fullmatch(pattern, each[:200])]
        is_one_letter = len(set(matches)) == 1 and len(matches[0]) == 1  # the M of S, M and XL
        if len(matches) >= 0.8 * len(sample) and not is_one_letter:
            return reason
    digits = [int(each) for each in sample if re.fullmatch(r"\d{1,15}", each)]
    if len(digits) >= 0.9 * len(sample):
        return _by_numbering(np.array(digits))
    words = [each for each in sample if not is_number(each)]
    if 2 * len(words) > len(sample) and len(set(words)) > min(max(8, len(words) / 2), 500):
        return "names, codes or free text: most of its values differ"
    return None


def _filled_sample(cells: pd.Series) -> list[str]:
    return cells[cells != ""].head(_SAMPLE).tolist()


def _by_header(header: str) -> str | None:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", single_spaced(header))  # StudentID
    words = " ".join(re.findall(r"[^\W_]+", spaced.casefold()))
    if not words:
        return _ROW_NUMBER  # "#"
    found = (
        reason for reason, pattern in _HEADERS.items() if re.search(rf"\b({pattern})\b", words)
    )
    return next(found, None)


def _by_numbering(numbers: np.ndarray) -> str | None:
    count = len(numbers)
    if count < 5:
        return None
    distinct = np.unique(numbers)
    steps = np.diff(numbers)
    is_unique = len(distinct) >= 0.95 * count
    is_dense = distinct[-1] - distinct[0] < 1.25 * count
    counts_up = count >= 20 and len(distinct) >= 10 and np.mean(steps == 1) >= 0.85
    if counts_up or (is_unique and is_dense and (distinct[0] <= 1 or count >= 20)):
        return _ROW_NUMBER
    # Amounts of money are round or widely spread. Student numbers are neither.
    is_round = np.mean(numbers % 50 == 0) > 0.5
    is_long_code = distinct[0] >= 100_000 and distinct[-1] < 1.25 * distinct[0]
    is_sequence = count >= 20 and ((steps > 0).all() and np.median(steps) <= 3)
    return _IDENTIFIER if is_unique and not is_round and (is_long_code or is_sequence) else None
