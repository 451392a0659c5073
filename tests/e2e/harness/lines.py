"""Numbered input lines, and weir's account of those that it did not send."""


def numbered(count, prefix="line", width=0):
    """Distinct lines, the first numbered 1, padded to `width` characters."""
    return [f"{prefix}-{number:07}".ljust(width, ".") for number in range(1, count + 1)]


def joined(lines):
    return "".join(f"{line}\n" for line in lines)


def unsent_numbers(summary, total):
    """The line numbers that `send --json` lists for its only input, which had `total` lines."""
    (entry,) = summary["not_sent"]
    numbers = set()
    for span in entry["lines"].replace(" to the end", f"-{total}").split(", "):
        first, _, last = span.partition("-")
        numbers.update(range(int(first), int(last or first) + 1))
    return numbers
