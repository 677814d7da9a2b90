"""The server and the api: client, against each other, against OpenAI's client, and against engines that misbehave."""

import io
import json
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import numpy as np
import openai
import pandas as pd
import pytest
import soundfile
import uvicorn

import robustmix
from helpers import RATE, ROOT, WORDS, loudest, noise, run, say
from robustmix import InputError
from robustmix.deployment import server
from robustmix.recognizers import Model, remote


def wav(samples, rate=RATE, kind="WAV"):
    soundfile.write(file := io.BytesIO(), samples, rate, format=kind)
    return file.getvalue()


@contextmanager
def serving(recognizer=loudest, key="", **details):
    app = server.application(Model("tones", recognizer, details=details), key)
    running = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=running.run, args=([listener],), daemon=True)).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            running.should_exit = True
            thread.join()


def post(url, content, headers=None, **fields):
    files = {"file": ("a.wav", content)}
    return httpx.post(
        f"{url}/audio/transcriptions", files=files, data=fields, headers=headers, trust_env=False
    )


def test_openais_client_gets_each_format():
    pause = np.zeros(12 * RATE, np.float32)
    long = "a.flac", wav(np.repeat(np.r_[say(["aa", "iy"]), pause, say(["uw"]), pause], 3), 3 * RATE, "FLAC")
    with serving(lambda arrays: [f"<{text}>" for text in loudest(arrays)], "secret", language="en") as url:
        client = openai.OpenAI(
            base_url=url, api_key="secret", http_client=openai.DefaultHttpxClient(trust_env=False)
        )

        def heard(form, file=long):
            return client.audio.transcriptions.create(
                model="any", file=file, response_format=form, language="en"
            )

        assert heard("json").text == heard("text").strip() == "<aa iy uw>"
        assert heard("json", ("a.mp3", wav(say(["ow"]), kind="MP3"))).text == "<ow>"
        verbose = heard("verbose_json")
        assert (verbose.text, verbose.duration, verbose.language) == ("<aa iy> <uw>", 24.7, "en")
        assert verbose.segments[1].start < 12.5 < 12.65 < verbose.segments[1].end < 13
        first = "00:00:00{0}000 --> 00:00:00{0}620\n&lt;aa iy&gt;\n\n"
        assert heard("srt").startswith(f"1\n{first.format(',')}2\n00:00:12,")
        assert heard("vtt").startswith(f"WEBVTT\n\n{first.format('.')}00:00:12.")
        assert [model.id for model in client.models.list()] == ["tones"]
        with pytest.raises(openai.AuthenticationError, match="key is wrong"):
            client.with_options(api_key="guess").audio.transcriptions.create(model="any", file=long)


def test_concurrent_requests_are_batched_and_each_gets_its_own_words_though_one_fails():
    sizes = []

    def engine(arrays):
        sizes.append(len(arrays))
        time.sleep(0.05)
        return [1 / 0 if text == "t" else text for text in loudest(arrays)]

    said = [["t"], *([a, b] for a in WORDS for b in WORDS if a != b)]
    with serving(engine) as url, ThreadPoolExecutor(32) as pool:
        answers = list(pool.map(lambda words: post(url, wav(say(words))), said))
    assert [answer.json()["text"].split() for answer in answers[1:]] == said[1:]
    assert answers[0].status_code == 500 and "division" not in answers[0].text and max(sizes) > 2


def test_bad_requests_get_their_status_and_the_server_lives_on(monkeypatch, tmp_path):
    monkeypatch.setattr(server, "MOST_BYTES", 200_000)
    monkeypatch.setattr(server, "LONGEST_S", 3)
    good, own = wav(say(["aa"])), tmp_path / "own.wav"
    own.write_bytes(good)
    soundfile.write(broken := io.BytesIO(), np.full(RATE, np.nan), RATE, "FLOAT", format="WAV")
    playlists = [
        f"ffconcat version 1.0\nfile '{own}'\n",
        f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{own}\n",
    ]
    with serving(language="en") as url:
        for content in (
            b"",
            b"text",
            wav(np.zeros(0)),
            broken.getvalue(),
            *(text.encode() for text in playlists),
        ):
            assert post(url, content).status_code == 400
        for fields in ({"response_format": "xml"}, {"stream": "true"}, {"language": "fi"}):
            assert "message" in post(url, good, **fields).json()["error"]
        for content in (
            bytes(300_000),
            wav(np.zeros(4 * RATE), kind="FLAC"),
            wav(np.zeros(4 * RATE), kind="MP3"),
        ):
            assert post(url, content).status_code == 413
        head = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
        unsized = {
            "content": iter([head, bytes(300_000)]),
            "headers": {"content-type": "multipart/form-data; boundary=b"},
        }
        assert httpx.post(f"{url}/audio/transcriptions", **unsized, trust_env=False).status_code == 413
        for headers in ({"origin": "https://example.org"}, {"host": "example.org"}):
            assert post(url, good, headers).status_code == 403
        assert post(url, good).json() == {"text": "aa"}
        assert httpx.get(url.replace("v1", "health"), trust_env=False).json() == {
            "status": "ok",
            "requests": 0,
        }


def test_a_faint_talker_is_heard_in_a_long_recording_and_a_cut_header_is_refused(tmp_path):
    long = np.tile(np.r_[np.tile(say(WORDS, 0.5), 6), np.tile(say(["s", "t"], 0.004), 10)], 5)
    soundfile.write(tmp_path / "long.wav", long + noise(len(long), 1e-4), RATE)
    with serving(lambda arrays: [f"{np.sum((abs(x) > 0.002) & (abs(x) < 0.0045))}" for x in arrays]) as url:
        served = post(url, (tmp_path / "long.wav").read_bytes()).json()["text"]
        short = bytearray(wav(noise(3 * RATE)))
        short[40:44] = (2 * RATE).to_bytes(4, "little")
        assert "goes on past" in post(url, bytes(short)).text
    assert sum(map(int, served.split())) == pytest.approx(
        np.sum((abs(long) > 0.002) & (abs(long) < 0.0045)), 0.02
    )
    assert (
        sum(p.stop_s - p.start_s for p in robustmix.transcribe(loudest, tmp_path / "long.wav"))
        > 0.98 * len(long) / RATE
    )


def test_a_full_queue_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(server, "MOST_REQUESTS", 1)
    entered, free = threading.Event(), threading.Event()
    with (
        serving(lambda x: entered.set() or (free.wait(30) and loudest(x))) as url,
        ThreadPoolExecutor() as pool,
    ):
        first = pool.submit(post, url, wav(say(["aa"])))
        entered.wait(30)
        second = post(url, wav(say(["iy"])))
        free.set()
        assert (second.status_code, second.headers["retry-after"], first.result().status_code) == (
            429,
            "1",
            200,
        )


def test_any_address_but_loopback_needs_a_key(monkeypatch, capsys):
    monkeypatch.delenv(server.KEY, raising=False)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("listened"))
    assert run("serve py:helpers:loudest --host 0.0.0.0") == 2
    assert server.KEY in capsys.readouterr().err


def started(port):
    command = [sys.executable, "-m", "robustmix", "serve", "py:helpers:loudest", "--port", str(port)]
    process = subprocess.Popen(command, cwd=ROOT / "tests", stdout=subprocess.PIPE, text=True)
    return process, process.stdout.readline().split()[-1]


def test_a_key_in_the_servers_environment_is_demanded_and_the_clients_is_sent(monkeypatch):
    monkeypatch.setenv(server.KEY, "secret")
    process, url = started(0)
    try:
        clip = say(["aa", "iy"])
        assert [post(url, wav(clip), h).status_code for h in ({}, {"Authorization": "Bearer s"})] == [401] * 2
        assert httpx.get(url.replace("/v1", "/health"), trust_env=False).status_code == 200
        with pytest.raises(InputError, match="401"):
            robustmix.load_recognizer(f"api:any@{url}")([clip])
        monkeypatch.setenv(remote.key_name(url), "secret")
        assert robustmix.load_recognizer(f"api:any@{url}")([clip]) == ["aa iy"]
    finally:
        process.kill()
        process.wait()


def test_a_sweep_through_a_server_that_is_killed_midway_equals_the_direct_one(
    tones, tmp_path, monkeypatch, caplog
):
    process, url = started(0)
    servers, calls, send = [process], [], remote._Remote.__call__

    def restart():
        servers.append(started(url.split(":")[2][:-3])[0])

    def interrupted(self, arrays):
        if len(calls) == 10:
            process.kill()
            process.wait()
            threading.Thread(target=restart).start()
        calls.append(sum(map(len, arrays)))
        return send(self, arrays)

    monkeypatch.setattr(remote._Remote, "__call__", interrupted)
    try:
        trials = robustmix.sweep("talkers", [loudest, f"api:far@{url}"], tones, tmp_path, tir=[0, 3]).trials
    finally:
        for each in servers:
            each.kill()
            each.communicate()
    direct, far = (trials[trials.model == name].drop(columns="model") for name in ("loudest", "far"))
    pd.testing.assert_frame_equal(direct.reset_index(drop=True), far.reset_index(drop=True))
    assert (
        f"Sending up to {sum(calls) / RATE / 60:.1f} minutes of audio to {url}" in caplog.text
        and len(servers) == 2
    )


@contextmanager
def engine(*answers):
    """Gives each (status, headers, body) in turn, and the last from then on. Yields its address and the requests."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            requests.append((time.monotonic(), self.headers.get("authorization")))
            status, headers, body = answers[min(len(requests), len(answers)) - 1]
            self.send_response(status)
            for item in headers.items():
                self.send_header(*item)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}/v1", requests
        running.shutdown()


GOOD = 200, {}, {"text": "aa"}


@pytest.mark.parametrize("header", [lambda: "1", lambda: formatdate(time.time() + 2.2, usegmt=True)])
def test_the_client_waits_as_long_as_it_is_told(header):
    with engine((429, {"Retry-After": header()}, {}), GOOD) as (url, requests):
        assert robustmix.load_recognizer(f"api:m@{url}")([say(["aa"])]) == ["aa"]
    assert requests[1][0] - requests[0][0] > 0.9


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((503, {}, {}), "keeps failing: 503"),
        ((429, {"Retry-After": "9000"}, {}), "keeps failing: 429"),
        ((400, {}, {"error": {"message": "too short"}}), "400 too short"),
        ((200, {}, {"text": None}), "without a transcript"),
        ((200, {}, {"text": "", "error": {"message": "overloaded"}}), "without a transcript"),
    ],
)
def test_a_failure_is_never_an_empty_transcript(answer, message, monkeypatch, tones, tmp_path):
    monkeypatch.setattr(remote, "PATIENCE_S", 0.5)
    with engine(answer) as (url, _), pytest.raises(InputError, match=message):
        robustmix.sweep("noise", f"api:m@{url}", tones, tmp_path, noise="white", snr=0)
    with pytest.raises(InputError, match="has not finished"):
        robustmix.load_results(tmp_path)


def test_a_key_goes_to_its_own_engine_alone_and_is_never_stored(monkeypatch, tones, tmp_path):
    with engine(GOOD) as (other, strangers), engine(GOOD) as (url, requests):
        monkeypatch.setenv(remote.key_name(url), "sk-private")
        monkeypatch.setenv("OPENAI_API_KEY", "sk-elsewhere")
        robustmix.sweep("noise", [f"api:a@{url}", f"api:b@{other}"], tones, tmp_path, noise="white", snr=0)
        assert [{key for _, key in seen} for seen in (requests, strangers)] == [{"Bearer sk-private"}, {None}]
        count = len(strangers)
        with engine(
            (307, {"Location": f"{other}/audio/transcriptions"}, {"error": {"message": "sk-moved"}})
        ) as (moved, _):
            monkeypatch.setenv(remote.key_name(moved), "sk-moved")
            with pytest.raises(InputError, match="307 …"):
                robustmix.load_recognizer(f"api:m@{moved}")([say(["aa"])])
        assert len(strangers) == count
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"sk-private" in path.read_bytes()]


def test_hosts_that_look_alike_have_keys_of_their_own():
    hosts = [
        "api.example.org",
        "api-example.org",
        "api_example.org",
        "api.example.org:8443",
        "api.x5f.example.org",
    ]
    names = [remote.key_name(f"https://{host}/v1") for host in hosts]
    assert names[0] == "ROBUSTMIX_KEY_API_EXAMPLE_ORG" and len(set(names)) == len(hosts)
    for target in (
        "m@https://me:word@example.org/v1",
        "m@https://example.org/v1?key=word",
        "m@example.org/v1",
    ):
        with pytest.raises(InputError) as raised:
            robustmix.load_recognizer(f"api:{target}")
        assert "word@" not in str(raised.value) and "=word" not in str(raised.value)
