"""Answers each line of JSON on standard input by calling the function that it names."""

import atexit
import json
import os
import sys
import tempfile
import traceback

import certifi


def answer(request):
    names = dict(globals())
    names["storage"].update(request["storage"])
    try:
        exec(request["source"], names)
        return {"value": names[request["function"]](*request["args"])}
    except BaseException:  # A panic in a reader is no Exception.
        return {"error": traceback.format_exc()[-6000:]}


# Loading certificates is most of the cost of a read. The stores speak plain HTTP, but Polars insists on having one.
certificates = tempfile.TemporaryDirectory()
atexit.register(certificates.cleanup)
os.environ.update(SSL_CERT_DIR=certificates.name, SSL_CERT_FILE=certificates.name + "/only.pem")
with open(os.environ["SSL_CERT_FILE"], "w") as only:
    print(*certifi.contents().partition("-----END CERTIFICATE-----")[:2], sep="", file=only)

# Native code, such as DuckDB's progress bar, also writes to standard output.
replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
for line in sys.stdin:
    print(json.dumps(answer(json.loads(line))), file=replies, flush=True)
atexit._run_exitfuncs()
os._exit(0)  # The readers' threads can abort an orderly exit.
