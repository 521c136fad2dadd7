"""The server: through its app, and as a real process under a real browser."""

import asyncio
import base64
import io
import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import fitwright as fw
from cases import customers, undiagnosed
from fitwright.serving.app import app_for
from fitwright.serving.batching import Batcher, BusyError
from fitwright.serving.options import ServeOptions
from fitwright.serving.service import Service
from scenery import write_tones

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"
NEW = customers("binary", 30, seed=1).drop(columns="y")
ROWS = json.loads(NEW.to_json(orient="records", date_format="iso"))
TOKEN = "a-secret-of-some-length"


def client_for(model, token=None, **options):
    model = fw.load(FIXTURES / f"{model}.fw") if isinstance(model, str) else model
    app = app_for(Service.of(model, {}), token, ServeOptions(**options))
    return TestClient(app, "http://127.0.0.1")


def png(seed=0):
    file = io.BytesIO()
    Image.fromarray(np.random.default_rng(seed).integers(256, size=(40, 40, 3), dtype="u1")).save(
        file, "PNG"
    )
    return file.getvalue()


@pytest.fixture(scope="module")
def client(classifier):
    with client_for(classifier, max_rows=100, max_body=0.05) as client:
        yield client


def test_rows_and_tables_get_the_answers_of_predict(client, classifier):
    expected = fw.predict(classifier, NEW, keep=[]).to_pylist()
    upload = {"file": ("new.csv", NEW.to_csv(sep=";", decimal=",", index=False))}
    for found in (client.post("/predict", json=ROWS), client.post("/predict", files=upload)):
        assert found.json() == [pytest.approx(row) for row in expected]
    assert client.post("/predict", json=ROWS[0]).json() == pytest.approx(expected[0])
    assert client.post("/predict", json=[]).json() == []
    assert client.get("/health").json() == {"status": "ok"}


def test_the_schema_is_the_models(client):
    row, answer = client.get("/openapi.json").json()["components"]["schemas"].values()
    assert row["required"] == ["age", "spend", "plan", "city", "joined", "note"]
    assert sorted(row["properties"]["plan"]["examples"]) == ["basic", "plus", "pro"]
    assert list(answer["properties"]) == ["prediction", "probability_left", "probability_stayed"]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("age", "old"),
        ("age", [1]),
        ("joined", "01/02/2024"),
        ("joined", 5),
        ("plan", {}),
        ("note", ...),
    ],
)
def test_a_bad_field_is_named(client, field, value):
    row = {name: each for name, each in (ROWS[1] | {field: value}).items() if each is not ...}
    found = client.post("/predict", json=[ROWS[0], row])
    assert (found.status_code, found.json()["detail"][0]["loc"]) == (422, ["body", 1, field])


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"content": b"{"}, 422),
        ({"content": b"\xff"}, 422),
        ({"json": [dict.fromkeys(ROWS[0])] * 101}, 413),
        ({"content": b" " * 50_001}, 413),
        ({"content": iter([b" " * 30_000] * 2)}, 413),
        ({"files": {"file": ("new.xlsx", b"PK")}}, 422),
        ({"files": {"file": ("new.csv", b"age\n4\n")}}, 422),
        ({"files": {"file": ("new.csv", b"age\n" + b"4\n" * 101)}}, 413),
        ({"files": {"file": ("new.jsonl", b'{"a":' + b"[" * 5000)}}, 422),
        ({"json": ROWS, "headers": {"Host": "elsewhere.example"}}, 403),
    ],
)
def test_bad_requests(client, request_, status):
    assert client.post("/predict", **request_).status_code == status


def test_only_the_first_bad_row_is_told(client):
    assert {
        each["loc"][1] for each in client.post("/predict", json=[{}] * 50).json()["detail"]
    } == {0}


def test_numbers_are_spelled_as_in_a_file(client):
    rows = [ROWS[0] | {"spend": 1200, "age": None}, ROWS[0] | {"spend": "$1,200", "age": "N/A"}]
    one, other = client.post("/predict", json=rows).json()
    assert one == pytest.approx(other)


def test_a_token_guards_all_that_tells_of_the_model(classifier):
    with client_for(classifier, TOKEN) as client:
        for token, status in (("", 401), (TOKEN[:-1], 401), (TOKEN, 200)):
            headers = {"Authorization": f"Bearer {token}", "Host": "models.example"}
            assert client.post("/predict", json=ROWS, headers=headers).status_code == status
            assert client.get("/openapi.json", headers=headers).status_code == status
        assert "joined" not in client.get("/").text
    for token, message in ((None, "FITWRIGHT_TOKEN"), ("short", "16 ASCII")):
        with pytest.raises(fw.FitwrightError, match=message):
            fw.serve(classifier, host="0.0.0.0", token=token)


def test_images_come_as_bytes_and_never_as_paths(tmp_path):
    model, path = fw.load(FIXTURES / "cnn.fw"), tmp_path / "a.png"
    path.write_bytes(png())
    with client_for(model) as client:
        found = client.post("/predict", files=[("file", png()), ("file", png(1))]).json()
        assert [each["probability_across"] for each in found] == pytest.approx(
            model.predict_proba([png(), png(1)])[:, 0]
        )
        name = model.schema.medium.name
        assert client.post(
            "/predict", json={name: base64.b64encode(png()).decode()}
        ).json() == pytest.approx(found[0])
        for cell in (str(path), base64.b64encode(bytes(path)).decode(), ""):
            refusal = client.post("/predict", json={name: cell})
            assert refusal.status_code == 422
            assert name in refusal.text


@pytest.mark.parametrize(
    "name",
    [
        "detector",
        "tag-lstm",
        "answer-extractive-qa",
        "translate-fine-tune",
        "embed-glove",
        "listener",
    ],
)
def test_every_kind_of_model_is_served(name, tmp_path):
    with client_for(name) as client:
        schemas = client.get("/openapi.json").json()["components"]["schemas"]
        if name in ("detector", "listener"):
            content = (
                png()
                if name == "detector"
                else next(write_tones(tmp_path, 2).rglob("*.*")).read_bytes()
            )
            found = client.post("/predict", files=[("file", content)] * 2).json()
        else:
            row = dict.fromkeys(schemas["Row"]["required"], "Anna went to Oslo")
            found = client.post("/predict", json=[row, row]).json()
    assert found[0] == found[1]
    described = schemas["Prediction"].get("items", schemas["Prediction"])["properties"]
    for answer in found[0] if name in ("detector", "tag-lstm") else found:
        assert list(answer) == list(described)


def test_requests_share_a_batch_and_keep_their_own_mistakes():
    batches, may_go_on = [], threading.Event()

    def answer(rows):
        may_go_on.wait()
        batches.append(list(rows))
        return [1 / row for row in rows]

    async def together():
        batcher = Batcher(answer, most_waiting=5)
        tasks = [asyncio.create_task(batcher(rows)) for rows in ([1], [2, 4], [0], [5], [8])]
        await asyncio.sleep(0)
        may_go_on.set()
        return await asyncio.gather(*tasks, return_exceptions=True)

    one, two, zero, five, last = asyncio.run(together())
    assert (one, two, five) == ([1], [0.5, 0.25], [0.2])
    assert (type(zero), type(last)) == (ZeroDivisionError, BusyError)
    assert batches[0] == [1, 2, 4, 0, 5]


@contextmanager
def served(path, **environment):
    command = [sys.executable, "-m", "fitwright", "serve", path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment) as server:
        try:
            yield server.stdout.readline().decode().strip()
        finally:
            server.terminate()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_page_in_a_browser(tmp_path):
    odd = "<img src=x onerror=alert(1)>"
    model = undiagnosed(customers("binary").rename(columns={"age": odd}), "y", method="logistic")
    row = {
        odd: "61",
        "spend": "900",
        "plan": "pro",
        "city": "",
        "joined": "2021-03-04",
        "note": "poor",
    }
    with sync_playwright() as playwright:
        quietly = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=quietly
        ).new_page()
        with served(model.save(tmp_path / "model.fw"), FITWRIGHT_TOKEN=TOKEN) as url:
            page.goto(url)
            page.get_by_label("Token").fill(TOKEN)
            page.get_by_role("button", name="Open").click()
            for name, value in row.items():
                page.get_by_label(name).fill(value)
            page.get_by_role("button", name="Predict").click()
            expect(page.locator("#answer")).to_contain_text(f"{model.predict_proba(row)[0, 0]:.6g}")
            assert not page.locator("img").count()
            page.get_by_label("spend").fill("lots")
            page.get_by_role("button", name="Predict").click()
            expect(page.get_by_role("alert")).to_contain_text("spend")
        with served(FIXTURES / "cnn.fw") as url:
            page.goto(url)
            page.locator("[type=file]").set_input_files(
                {"name": "a.png", "mimeType": "image/png", "buffer": png()}
            )
            page.get_by_role("button", name="Predict").click()
            expect(page.locator("#answer")).to_contain_text("probability_across")
