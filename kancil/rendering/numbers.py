"""Numbers short enough for a cell or an axis."""

import math


def short_number(value: float, digits: int = 3) -> str:
    """`value` to so many digits, as in −12.3, 0.51, 45k or 2e−5. Not-a-number is blank."""
    size = abs(float(value))
    if math.isnan(value):
        return ""
    if math.isinf(value):
        text = "∞"
    elif size >= 1e12 or 0 < size < 10.0**-digits:
        text = f"{size:.0e}".replace("e-0", "e-").replace("e+", "e").replace("-", "−")
    else:
        decimals = max(2, digits - (size >= 0.1))
        size = round(size, decimals) if size < 1 else float(f"{size:.{digits}g}")
        thousands = sum(size >= unit for unit in (1e3, 1e6, 1e9))
        text = f"{size / 1000**thousands:.12g}" + ("", "k", "M", "G")[thousands]
    return f"−{text}" if value < 0 else text
