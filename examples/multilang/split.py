from bolt import run_bolt

run_bolt(lambda sentence: [[word] for word in sentence.split()])
