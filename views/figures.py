"""Numbers and times, short enough for a column."""

from ..model import clock


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def scaled(number: int) -> str:
    for unit, suffix in ((10**9, "G"), (10**6, "M"), (1000, "k")):
        if number >= unit * 0.9995:
            return f"{number / unit:.{1 if number < 99.95 * unit else 0}f}{suffix}"
    return str(number)


def size(number: int) -> str:
    return f"{scaled(number)}B"


def duration(milliseconds: int) -> str:
    minutes, seconds = divmod(max(milliseconds, 0) // 1000, 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d{hours:02}h"
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"


def local_time(at: int | None, form: str = "%Y-%m-%d %H:%M") -> str:
    return "" if at is None else clock.to_datetime(at).astimezone().strftime(form)


def dollars(amount: float) -> str:
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"
