"""A multilang client for Python. A bolt is one function of the tuple's fields:

    run_bolt(lambda sentence: [[word] for word in sentence.split()])

The function returns or yields its outputs, each a list of fields. They are anchored and the input
is acked; an exception fails it. Whatever the function prints goes to stderr.
"""

import json
import os
import sys
import traceback
from pathlib import Path


def _messages():
    lines = []
    for line in sys.stdin.buffer:
        if line == b"end\n":
            yield json.loads(b"".join(lines))
            lines.clear()
        else:
            lines.append(line)


def _frames(*messages):
    return "".join(json.dumps(message) + "\nend\n" for message in messages)


def _answer(process, message):
    tuple_id = message["id"]
    if message["stream"] == "__heartbeat":
        return _frames({"command": "sync"})
    try:
        outputs = None if message["stream"] == "__tick" else process(*message["tuple"])
        emits = (
            {"command": "emit", "anchors": [tuple_id], "tuple": fields, "need_task_ids": False}
            for fields in outputs or ()
        )
        return _frames(*emits, {"command": "ack", "id": tuple_id})
    except Exception:
        error = {"command": "error", "msg": traceback.format_exc()}
        return _frames(error, {"command": "fail", "id": tuple_id})


def run_bolt(process):
    protocol, sys.stdout = sys.stdout, sys.stderr
    messages = _messages()
    Path(next(messages)["pidDir"], str(os.getpid())).touch()
    print(_frames({"pid": os.getpid()}), end="", file=protocol, flush=True)
    for message in messages:
        protocol.write(_answer(process, message))
        protocol.flush()
