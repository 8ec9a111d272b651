"""The split bolt on the client in examples/multilang, which PYTHONPATH must lead to."""

from bolt import run_bolt

run_bolt(lambda line: [[word] for word in line.split(" ")])
