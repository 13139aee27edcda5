"""Run by test_workers in a network namespace of its own, because workers listen on every interface."""

import fcntl
import json
import os
import signal
import socket
import struct
import sys
from pathlib import Path

from tests.helpers import launch, rows, wait_for_step


def bring_up_loopback():
    set_flags, up = 0x8914, 0x1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH14x", b"lo", up))


def start(*words):
    cluster = {"worker": ["127.0.0.1:20001", "127.0.0.1:20002"]}
    configs = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in (0, 1)]
    return [launch("train", "--trusted-network", *words, env=os.environ | {"TF_CONFIG": config}) for config in configs]


def finish(workers):
    try:
        outputs = [worker.communicate(timeout=120) for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    return [{"code": w.returncode, "out": out, "err": err} for w, (out, err) in zip(workers, outputs, strict=True)]


def main():
    bring_up_loopback()
    run, report = Path("run"), {}
    workers = start("--out", run, *sys.argv[1:])
    wait_for_step(run, 4, workers[0])
    workers[1].kill()
    report["killed"] = finish(workers)

    workers = start("--resume", run)
    wait_for_step(run, len(rows(run)) + 2, workers[0])
    workers[1].send_signal(signal.SIGTERM)
    report["stopped"] = finish(workers)
    report["stopped_at"] = len(rows(run))

    report["finished"] = finish(start("--resume", run, "--steps", report["stopped_at"] + 2))
    report["timed"] = finish(start("--out", "timed", "--minutes", 0.005, "--width", 2, "--image-size", 16))
    print(json.dumps(report))


if __name__ == "__main__":
    main()
