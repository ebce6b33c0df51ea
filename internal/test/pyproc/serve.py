"""Answers each line of JSON on standard input by calling the function that it names."""

import atexit
import json
import os
import sys
import traceback


def answer(request):
    names = dict(globals())
    names["storage"].update(request["storage"])
    try:
        exec(request["source"], names)
        return {"value": names[request["function"]](*request["args"])}
    except BaseException:  # A panic in a reader is no Exception.
        return {"error": traceback.format_exc()[-6000:]}


# Native code, such as DuckDB's progress bar, also writes to standard output.
replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
for line in sys.stdin:
    print(json.dumps(answer(json.loads(line))), file=replies, flush=True)
atexit._run_exitfuncs()
os._exit(0)  # The readers' threads can abort an orderly exit.
