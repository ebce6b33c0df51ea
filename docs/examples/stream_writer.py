"""Writes a stream of JSON lines to a table exactly once, however often it is killed and started again.

    python stream_writer.py TABLE SOURCE < clicks.jsonl

The input must replay from its start. A line's number is its offset, as a Kafka partition's would be. Each append moves
the offset in the same step, so the table itself knows where to resume.
"""

import itertools
import json
import sys

import weir

BATCH_ROWS = 100


def main(name: str, source: str) -> None:
    table = weir.Client().table(name)
    offset = table.offsets().get(source, 0)
    lines = itertools.islice(sys.stdin, offset, None)
    while rows := [json.loads(line) for line in itertools.islice(lines, BATCH_ROWS)]:
        # If another run has moved the source meanwhile, this raises offset_conflict and appends nothing.
        table.append(rows, offsets=weir.Offset(source, offset, offset + len(rows)))
        offset += len(rows)
        print(f"{source} is at {offset}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
