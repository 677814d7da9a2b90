#!/usr/bin/env python3
"""`robustmix serve` under many clients on loopback, beside `transcribe` on the same files.

It fails if a request is lost or gets any transcript but its own file's.
"""

import argparse
import random
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil

import robustmix
from robustmix.audiobook.pauses import LONGEST_S
from workloads import seconds


class Recording(NamedTuple):
    content: bytes
    duration_s: float
    heard: str


def _client(url: str, recordings: list[Recording], until: float, seed: int) -> Counter[str]:
    rng, counts = random.Random(seed), Counter[str]()
    with httpx.Client(trust_env=False, timeout=120) as client:
        while time.perf_counter() < until:
            recording = rng.choice(recordings)
            try:
                response = client.post(f"{url}/audio/transcriptions", files={"file": recording.content})
                heard = response.raise_for_status().json()["text"]
            except httpx.HTTPError:
                counts["lost"] += 1
            else:
                counts["right" if heard == recording.heard else "wrong"] += 1
                counts["milliseconds"] += round(1000 * recording.duration_s)
    return counts


def _load(
    model: str, recordings: list[Recording], clients: int, duration_s: int
) -> tuple[Counter[str], float, float]:
    """The counts, the time that they took, and the server's CPU time."""
    command = [sys.executable, "-m", "robustmix", "serve", model, "--port", "0"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url, megabytes = server.stdout.readline().split()[-1], []
            start, used = time.perf_counter(), sum(server.cpu_times()[:2])
            with ThreadPoolExecutor(clients) as pool:
                jobs = [pool.submit(_client, url, recordings, start + duration_s, n) for n in range(clients)]
                for _ in range(6):
                    time.sleep(duration_s / 6)
                    megabytes.append(server.memory_info().rss >> 20)
            print("The server's memory at each sixth of the time, in MB:", *megabytes)
            counts = sum((job.result() for job in jobs), Counter[str]())
            return counts, time.perf_counter() - start, sum(server.cpu_times()[:2]) - used
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--data", required=True, help="a corpus with a file for each test utterance")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=int, default=60)
    arguments = parser.parse_args()
    # transcribe cuts a longer file at its pauses, and the server does not.
    test = [u for u in robustmix.open_corpus(arguments.data).test() if u.duration_s <= LONGEST_S][:130]
    model, paths = robustmix.load_recognizer(arguments.model), [u.path for u in test]
    heard = {passage.file: passage.text.strip() for passage in robustmix.transcribe(model, paths)}
    recordings = [Recording(Path(u.path).read_bytes(), u.duration_s, heard[u.path]) for u in test]
    print(f"{len(test)} files with {len(set(heard.values()))} different transcripts")
    used = time.process_time()
    alone = seconds(lambda: list(robustmix.transcribe(model, paths)), 1), time.process_time() - used

    counts, *served = _load(arguments.model, recordings, arguments.clients, arguments.seconds)
    print(f"Requests: {counts['right']:,} right, {counts['wrong']} wrong, {counts['lost']} lost")
    for clock, ours, theirs in zip(("the clock", "CPU time"), served, alone, strict=True):
        speed, direct = counts["milliseconds"] / 1000 / ours, sum(u.duration_s for u in test) / theirs
        print(
            f"By {clock}: {speed / direct:.0%} of transcribe's speed ({speed:,.1f} and {direct:,.1f}× real time)"
        )
    sys.exit(bool(counts["wrong"] or counts["lost"]))


if __name__ == "__main__":
    main()
