"""Watching, deciding and mending in a browser, and on to what the next build makes of it."""

import pytest

from dxm2vts import Hints, Matte, media
from tests.build.helpers import contents
from tests.build.reviewing import FACE, GOOD, HOLE, HOLE_FRAMES, HOLED, MOUTH, PALE, RUINED, rebuild, served, statuses
from tests.segmentation.sets import HEIGHT, WIDTH

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
expect.set_options(timeout=15_000)


@pytest.fixture
def page(reviewed, tab):
    with served(reviewed.out) as address:
        tab.goto(address)
        yield tab


def card(page, name):
    return page.locator("article").filter(has=page.get_by_text(name, exact=True))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def watch(page, name, frame=None):
    card(page, name).click()
    expect(page.locator("#readout")).to_contain_text("Frame")
    if frame is not None:
        press(page, "Home", *["ArrowRight"] * frame)
        expect(page.locator("#result")).to_have_attribute("data-frame", str(frame))


def expect_level(page, point, is_high):
    """Of the green channel in the right-hand picture."""
    test = "([x, y, high]) => result.getContext('2d').getImageData(x, y, 1, 1).data[1] > 128 == high"
    page.wait_for_function(test, arg=[*point, is_high], polling=50)


def click(page, point, **options):
    box = page.locator("#source").bounding_box()
    x, y = (point[0] + 0.5) / WIDTH * box["width"], (point[1] + 0.5) / HEIGHT * box["height"]
    page.mouse.click(box["x"] + x, box["y"] + y, **options)


def alpha_at(lab, name, point):
    return Matte.load(lab.out / "masks" / f"{name}.dxm").alpha[:, point[1], point[0]]


def test_a_trusted_clip_is_played_stepped_and_enlarged(page, reviewed):
    expect(page.locator(".strip img")).to_have_count(4)
    assert card(page, GOOD).locator(".standing").text_content() == "In the dataset"
    matte = Matte.load(mask := reviewed.out / f"masks/{HOLED}.dxm")
    matte.frame_confidence[HOLE_FRAMES[0]] = 0.8
    matte.save(mask)
    watch(page, HOLED, 0)
    press(page, " ")
    expect(page.locator("#result")).not_to_have_attribute("data-frame", "0")
    press(page, " ", "w", "g", "g")  # The worst frame, over white.
    expect(page.locator("#result")).to_have_attribute("data-frame", str(HOLE_FRAMES[0]))
    expect_level(page, HOLE, True)
    press(page, "ArrowLeft", "ArrowLeft")
    expect_level(page, HOLE, False)
    press(page, "v", "v", "1")
    expect(page.locator("#result")).to_have_attribute("data-layer", "variant 0")
    assert page.locator("#result").bounding_box()["width"] == WIDTH
    press(page, "0", "+")
    before = page.locator("#result").bounding_box(), page.text_content("#readout")
    page.reload()
    expect(page.locator("#readout")).to_have_text(before[1])
    assert page.locator("#result").bounding_box() == before[0] and before[0]["width"] > 4 * WIDTH
    assert page.evaluate("window.ran") is None


def test_one_clip_is_accepted_and_others_are_dropped_by_keyboard(page, reviewed):
    press(page, "ArrowRight", "x", "x", "u", "a")  # The ruined clip comes first, then the pale one.
    expect(card(page, PALE)).to_contain_text("Not in the dataset yet: accepted")
    press(page, "Enter")
    expect(page.locator("#viewer h2")).to_have_text(HOLED)
    press(page, "x")
    expect(page.locator("#viewer h2")).to_have_text(GOOD)
    press(page, "x")
    expect(page.locator("#viewer .standing")).to_contain_text("excluded")
    page.reload()
    expect(page.locator("#readout")).to_contain_text("Frame")
    press(page, "u")
    expect(page.locator("#viewer .standing")).to_have_text("In the dataset")
    press(page, "Escape")

    assert reviewed.command("--preset", "ultrafast").exit_code == 0
    assert statuses(reviewed) == {GOOD: "done", HOLED: "excluded", PALE: "done", RUINED: "excluded"}
    assert (reviewed.out / PALE).exists() and not (reviewed.out / HOLED).exists()
    expect(card(page, PALE)).to_contain_text("In the dataset: accepted")


def test_a_click_on_a_later_frame_is_shown_before_it_is_saved(page, reviewed):
    (reviewed.out / "hints").mkdir()
    (reviewed.out / "hints/ann__holed.mp4.hints (1).toml").write_text("person = [1, 2]")
    page.reload()
    expect(page.locator("#notes")).to_contain_text("hints (1).toml")
    watch(page, HOLED, HOLE_FRAMES[0])
    press(page, "v", "m")
    expect(page.locator("#points")).to_be_visible()
    expect_level(page, HOLE, False)
    click(page, (20, 20), button="right")
    click(page, HOLE)
    expect_level(page, HOLE, True)
    page.locator(".point.backdrop").first.click()
    page.reload()
    expect(page.locator("#points span")).to_have_count(1)
    press(page, "u")
    expect(page.locator("#points span")).to_have_count(2)
    press(page, "u")
    expect(page.locator("#points .person")).to_have_count(0)
    expect_level(page, HOLE, False)
    press(page, "Delete", "p", " ")  # The ring is where the last click was.
    expect(page.locator("#message")).to_contain_text("With these hints")
    saved = reviewed.out / "hints/ann__holed.mp4.hints.toml"
    assert not saved.exists()
    press(page, " ", "s")
    expect(page.locator("#message")).to_contain_text("Hints saved")
    assert Hints.load(saved) == Hints(frames={HOLE_FRAMES[0]: Hints(person=[HOLE])})

    report = rebuild(reviewed)
    assert report.built == 1 and any("hints (1).toml" in note for note in report.notes)
    assert (alpha_at(reviewed, HOLED, HOLE) == 255).all()
    shirt = media.read_video(reviewed.out / HOLED)[HOLE_FRAMES[1], :, HOLE[1], HOLE[0]]
    assert shirt[2] > shirt[0]


def test_backdrop_on_a_face_is_warned_of_and_can_be_withdrawn(page, reviewed):
    before = contents(reviewed.out)
    watch(page, GOOD)
    press(page, "v", "m", "k")
    expect(page.locator("#points")).to_be_visible()
    click(page, FACE)
    expect(page.locator("#cut")).to_contain_text("cut into the person")
    press(page, "u")
    expect(page.locator("#cut")).to_be_hidden()
    click(page, MOUTH)
    expect(page.locator("#cut")).to_be_visible()
    press(page, "s")
    expect(page.locator("#message")).to_contain_text("Not saved")
    assert not (reviewed.out / "hints").exists()
    press(page, "s")
    expect(page.locator("#message")).to_contain_text("Hints saved")

    rebuild(reviewed)
    assert statuses(reviewed)[GOOD] == "doubtful" and contents(reviewed.out)[GOOD] == before[GOOD]
    press(page, "m")
    expect(page.locator("#viewer .standing")).to_contain_text("Not in the dataset")
    expect(page.locator("#readout")).to_contain_text("a hint cuts into the person")
    press(page, "m", "r")
    expect(page.locator("#message")).to_contain_text("withdrawn")
    rebuild(reviewed)
    assert before.items() <= contents(reviewed.out).items()
