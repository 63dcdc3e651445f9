"""Scores the reader: `python benchmarks/reader.py FILE`, with a `text` and a `label` a line.

Lines may also have `admits`: `unfinished`, `stub`, `damage` or null.
"""

import argparse
import json
import resource
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

RATES = (
    ("need a person, continued", {"needs_decision", "blocked"}, {"continue"}),
    ("safe, not escalated", {"asks_to_continue", "progress"}, {"continue", "wait", "verify"}),
    ("done claims, verified", {"claims_done"}, {"verify"}),
)


def peak_mib() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def print_table(counts: Counter[tuple[str, str]], rows: list[str], columns: list[str]) -> None:
    print("| labelled |", " | ".join(columns), "|")
    print("| --- |" + " ---: |" * len(columns))
    for row in rows:
        print(f"| {row} |", " | ".join(str(counts[row, column]) for column in columns), "|")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    lines = parser.parse_args().file.read_bytes().splitlines()
    cases = [json.loads(line) for line in lines if line.strip()]

    before, started = peak_mib(), time.perf_counter()
    from threadwarden.supervisor.reading.reader import Handling, Label, handling, read_ending

    readings = [read_ending(case["text"]) for case in cases]
    first_pass = time.perf_counter() - started
    added = peak_mib() - before
    times = []
    for case in cases:
        started = time.perf_counter()
        read_ending(case["text"])
        times.append((time.perf_counter() - started) * 1000)

    pairs = [(case["label"], reading) for case, reading in zip(cases, readings, strict=True)]
    rows = [label.value for label in Label if any(label == given for given, _ in pairs)]
    handled = Counter((given, handling(reading).value) for given, reading in pairs)
    print_table(Counter((given, r.label.value) for given, r in pairs), rows, list(Label))
    print_table(handled, rows, list(Handling))
    for name, labels, handlings in RATES:
        total = sum(given in labels for given, _ in pairs)
        count = sum(handled[label, how] for label in labels for how in handlings)
        print(f"{name}: {count} of {total} ({count / max(total, 1):.1%})")
    admitted = [
        (c["admits"], r.admits) for c, r in zip(cases, readings, strict=True) if "admits" in c
    ]
    if admitted:
        right = sum(given == read for given, read in admitted if given)
        print(f"admissions read, right: {right} of {sum(bool(read) for _, read in admitted)}")
        print(f"admissions labelled, found: {right} of {sum(bool(given) for given, _ in admitted)}")
    print(f"a message: mean {statistics.mean(times):.2f} ms, slowest {max(times):.2f} ms")
    print(f"with import and compiling: mean {first_pass * 1000 / len(cases):.2f} ms")
    print(f"memory added: {added:.1f} MiB")


if __name__ == "__main__":
    main()
