import json

import pytest
import torch
from typer.testing import CliRunner

from dxm2vts import InputError, media, segment
from dxm2vts.build.review import pictures, review
from dxm2vts.build.run import build, order
from dxm2vts.cli import app
from dxm2vts.corpus import manifest
from dxm2vts.demo.files import write_scene, write_studio_clip
from tests.build.reviewing import MARKUP

SIZE = (144, 180)


@pytest.fixture
def corpus(tmp_path):
    folder = tmp_path / "corpus"
    write_studio_clip(folder / "ann" / "good.mp4", 1, 4, SIZE)
    media.write_video(
        folder / "bob" / "nobody.mp4", torch.tensor([40, 70, 170]).byte()[:, None, None].expand(4, 3, *SIZE)
    )
    (folder / "bob" / f"{MARKUP}.mp4").write_bytes(b"not a video")
    write_scene(tmp_path / "scenes" / "street.png", 0, 1, SIZE)
    return folder


def run_build(corpus, **settings):
    build(
        order(corpus, corpus.parent / "out", corpus.parent / "scenes", method="plate", **settings),
        workers=0,
        device="cpu",
    )
    return corpus.parent / "out"


def cards(page):
    text = page.read_text("utf-8").partition('type="application/json">')[2].partition("</script>")[0]
    return {card["name"]: card for card in json.loads(text)}


def picture(page, card, name):
    return media.read_image(page.parent / ".review" / f"{card['key']}-{name}.jpg").float()


def test_doubtful_clips_come_first_and_names_stay_text(tab, corpus):
    page, counts = review(run_build(corpus, variants=2))
    assert counts == {"doubtful": 1, "failed": 1, "trusted": 1}
    tab.goto(page.as_uri())
    assert tab.locator("article h2").all_text_contents() == ["bob/nobody.mp4", f"bob/{MARKUP}.mp4", "ann/good.mp4"]
    assert manifest.read_rows(page.parent)[-1].reason in tab.locator(".doubtful .reason").text_content()
    assert tab.locator(".trusted figcaption").all_text_contents() == ["source, frame 0", "matte", "result"]
    assert tab.locator(".standing").all_text_contents() == [
        "Not in the dataset: doubtful, and not decided",
        "Not in the dataset: it failed",
        "In the dataset",
    ]
    tab.wait_for_function("[...document.querySelectorAll('article img')].every(i => i.naturalWidth == 180)")
    assert tab.evaluate("window.ran") is None
    tab.fill("#filter", "ONERROR é名")
    assert tab.locator("article").count() == 1
    tab.fill("#filter", "")
    tab.select_option("#status", "trusted")
    assert tab.locator("article h2").all_text_contents() == ["ann/good.mp4"]


def test_ten_thousand_clips_make_a_small_page(tab, tmp_path):
    names = [f"{number // 8:04}/</script><b>{number}.avi" for number in range(10_000)]
    rows = (manifest.Row(name, 0, "doubtful", confidence=0.4 - n / 10**5, reason="why") for n, name in enumerate(names))
    manifest.write_rows(tmp_path, rows)
    manifest.write_description(tmp_path, {})
    tab.goto(review(tmp_path, limit=2)[0].as_uri())
    assert tab.locator("article h2").first.text_content() == names[-1]
    tab.click("#next")
    assert tab.text_content("#range") == "49\N{EN DASH}96 of 10000"
    assert tab.evaluate("document.querySelectorAll('*').length") < 1000
    tab.fill("#filter", ">4321.")
    assert tab.locator("article h2").all_text_contents() == [names[4321]]


@pytest.mark.parametrize("settings", [{}, {"format": "frames"}, {"format": "webdataset"}], ids=str)
def test_the_result_is_shown_in_every_format(corpus, settings):
    page, _ = review(run_build(corpus, **settings))
    card = cards(page)["ann/good.mp4"]
    assert card["notes"] == [] and "cutout" not in card
    source, matte, result = (picture(page, card, name) for name in ("source", "matte", "result"))
    change = (result - source).abs().mean(0)
    assert change[matte[0] > 250].mean() < 8 < 30 < change[matte[0] < 5].mean()


def test_a_mask_folder_shows_the_worst_frame_and_a_wrong_pairing(corpus, tmp_path, monkeypatch):
    clip, masks = corpus / "ann" / "good.mp4", tmp_path / "masks"
    matte = segment(media.read_video(clip), "plate")
    matte.frame_confidence[2] = 0.2
    matte.save(masks / "ann" / "good.dxm")
    matte.save(masks / "bob" / "nobody.mp4.dxm")
    (masks / "cut.dxm").write_bytes((masks / "ann" / "good.dxm").read_bytes()[:-9])
    result = CliRunner().invoke(app, ["review", str(masks), "--sources", str(corpus)])
    assert result.output.endswith("2 doubtful, 1 failed\n")
    found = cards(masks / "review.html")
    assert (found["ann/good.dxm"]["frame"], found["ann/good.dxm"]["cutout"]) == (2, True)
    assert found["bob/nobody.mp4.dxm"]["notes"][0].endswith("was made from a different video")
    assert "damaged" in found["cut.dxm"]["reason"]

    drawn, draw = [], pictures._draw
    monkeypatch.setattr(pictures, "_draw", lambda clip, place: drawn.append(clip.name) or draw(clip, place))
    (masks / "cut.dxm").unlink()
    matte[:1].save(masks / "ann" / "good.dxm")
    review(masks, corpus)
    assert drawn == ["ann/good.dxm"]
    assert len(list((masks / ".review").glob("*.json"))) == 2


def test_the_users_own_page_and_an_empty_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="holds no build"):
        review(tmp_path)
    (tmp_path / "review.html").write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        review(tmp_path)


def test_a_file_is_no_folder_for_the_page_or_a_build(corpus):
    file = corpus / "ann/good.mp4"
    with pytest.raises(InputError, match=r"good\.mp4: is a file"):
        review(corpus, output=file)
    with pytest.raises(InputError, match="out: cannot be written"):
        build(order(corpus, file / "out", corpus.parent / "scenes"))
