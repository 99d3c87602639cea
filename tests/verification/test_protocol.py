import csv
from collections import Counter
from itertools import product

import pytest

from dxm2vts import InputError
from dxm2vts.verification import Protocol, lausanne

GROUPS = {
    "client": lausanne.CLIENTS,
    "evaluation_impostor": lausanne.EVALUATION_IMPOSTORS,
    "test_impostor": lausanne.TEST_IMPOSTORS,
}


def touch(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def xm2vts_names(form):
    return [form.format(person, *shot) for people in GROUPS.values() for person in people for shot in lausanne.SHOTS]


@pytest.fixture(scope="module")
def xm2vts(tmp_path_factory):
    return touch(tmp_path_factory.mktemp("xm2vts"), [*xm2vts_names("{0}/{0}_{1}_{2}.ppm"), "003/003_1_l1.ppm"])


def counts(protocol):
    claims = [protocol.claims(probes).genuine for probes in (protocol.evaluation, protocol.test)]
    return len(protocol.training), *(count for genuine in claims for count in (genuine.sum(), (~genuine).sum()))


def test_claim_counts(xm2vts):
    assert counts(Protocol.load(xm2vts, "I")) == (600, 600, 40_000, 400, 112_000)
    assert counts(Protocol.load(xm2vts, "2")) == (800, 400, 40_000, 400, 112_000)


@pytest.mark.parametrize("configuration", ["I", "II"])
def test_sets_are_those_of_the_published_lists(xm2vts, shared_data, configuration):
    subjects, shots = (
        list(csv.DictReader((shared_data / "verification" / f"lausanne_{name}.csv").read_text().splitlines()))
        for name in ("subjects", "shots")
    )
    expected = {
        (f"{person['subject']}_{shot['session']}_{shot['shot']}", shot["set"])
        for person, shot in product(subjects, shots)
        if (shot["group"], shot["configuration"]) == (person["group"], configuration)
    }
    protocol = Protocol.load(xm2vts, configuration)
    sets = {"train": protocol.training, "evaluation": protocol.evaluation, "test": protocol.test}
    assert {(picture.path.stem, name) for name, pictures in sets.items() for picture in pictures} == expected


def test_other_file_names_and_missing_shots(tmp_path):
    touch(tmp_path, xm2vts_names("session{1}/{0}-{2}.AVI"))
    pattern = "session{session}/{person}-{shot}"
    assert counts(Protocol.load(tmp_path, pattern=pattern)) == (600, 600, 40_000, 400, 112_000)
    (tmp_path / "session4" / "342-2.AVI").unlink()
    with pytest.raises(InputError, match="needs the picture session4/342-2"):
        Protocol.load(tmp_path, pattern=pattern)


def test_a_split_of_xm2vts_size_has_its_design(tmp_path):
    touch(tmp_path, xm2vts_names("person {0}/{1}{2}.jpg"))
    assert counts(Protocol.load(tmp_path, "I")) == (600, 600, 40_000, 400, 112_000)
    assert counts(Protocol.load(tmp_path, "II")) == (800, 400, 40_000, 400, 112_000)


@pytest.mark.parametrize(("people", "pictures"), [(4, 3), (5, 4), (9, 7), (40, 10)])
def test_splits_share_no_picture_and_no_impostor(tmp_path, people, pictures):
    touch(tmp_path, [f"s{person}/{n}.png" for person in range(people) for n in range(pictures)])
    for seed, configuration in product(range(3), ("I", "II")):
        protocol = Protocol.load(tmp_path, configuration, seed=seed)
        assert list(Counter(protocol.pictures).values()) == [1] * people * pictures
        trained, evaluated, tested = (
            {p.person for p in s} for s in (protocol.training, protocol.evaluation, protocol.test)
        )
        assert trained == evaluated & tested == set(protocol.clients)
        assert len(trained) >= 2 and evaluated > trained and tested > trained


def test_a_seeds_split_never_changes(tmp_path):
    touch(tmp_path, [f"{person}/{n}.png" for person in "abcde" for n in range(4)])
    assert [picture.name for picture in Protocol.load(tmp_path, seed=7).test[:4]] == [
        "a/1.png",
        "b/1.png",
        "e/1.png",
        "d/0.png",
    ]
    assert Protocol.load(tmp_path, seed=8) != Protocol.load(tmp_path, seed=7)


def test_too_few_people_or_pictures(tmp_path):
    touch(tmp_path, [f"{person}/{n}.png" for person in "abc" for n in range(3)])
    with pytest.raises(InputError, match="4 people or more, and has 3"):
        Protocol.load(tmp_path)
    with pytest.raises(InputError, match="dora: too few pictures: a person needs 3, and has 2"):
        Protocol.load(touch(tmp_path, ["dora/1.png", "dora/2.png"]))


@pytest.mark.parametrize(
    "copies", [(".png", ".v1.png", ".v2.png"), (".pgm", ".JPG"), (".frames/0.png", ".v1.frames/1.png")]
)
def test_copies_of_a_shot_stay_in_one_set(tmp_path, copies):
    names = [f"p{person}/{shot}{copy}" for person in range(6) for shot in range(4) for copy in copies]
    protocol = Protocol.load(touch(tmp_path, names))
    assert sorted(picture.name for picture in protocol.pictures) == sorted(names)
    sets = [
        {p.name.partition(".")[0] for p in part} for part in (protocol.training, protocol.evaluation, protocol.test)
    ]
    assert sum(map(len, sets)) == len(set.union(*sets)) == 24


def test_backgrounds_among_the_faces_are_nobody(tmp_path):
    touch(tmp_path, [f"{person}/{shot}.png" for person in (*"abcd", "scenes") for shot in range(3)])
    protocol = Protocol.load(tmp_path, without=tmp_path / "a/../scenes")
    assert {picture.person for picture in protocol.pictures} == set("abcd")
