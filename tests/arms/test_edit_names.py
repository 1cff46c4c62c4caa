"""The names of operations, blocks, heads, places and sampled grafts."""

import random

import pytest

from graft.arms.graft import GraftArm, SampledGraftArm
from graft.arms.registry import parse_arm, stored_arm
from graft.edits import Edit, Place
from graft.errors import GraftError
from graft.study import Study


@pytest.mark.parametrize(
    "name",
    [
        "ablate:calm@10..19/every",
        "zero@12.head:3",
        "zero@26#2",
        "clamp:null-18:calm*-2.5@0..3.head:11/prompt:-4..-2#0",
        "add:random:calm*4@12.attn/every",
        "zero@2/token:Wait",
    ],
)
def test_a_name_reads_back(name):
    assert parse_arm(name).name == name


def test_any_text_survives_in_a_name():
    rng = random.Random(0)
    pieces = [*"aZ ,#/@%+>:.*12\n\t\u00a0é😀\x1b", "%20", "%C3", ",last", "#2", "+7"]
    for _ in range(500):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 6)))
        edit = Edit("zero", 2, place=Place("token", text=text))
        for arm in (GraftArm(edit), SampledGraftArm(edit, 3)):
            assert stored_arm(arm.name) == arm and arm.name.isprintable()
        assert Place.split(f"last,{edit.place.name},every") == ["last", edit.place.name, "every"]


def test_a_typed_text_is_taken_as_it_is():
    places = map(Place.parse, Place.split("step:2, token:Wait, 50% of #1 ,last"))
    assert [place.text for place in places] == ["", "Wait, 50% of #1 ", ""]


def test_a_token_is_the_first_that_completes_its_text():
    words = ["So", " wait", ".", " Wa", "it", ",", " Wait"]

    def spell(tokens):
        return "".join(words[token] for token in tokens)

    assert Place.parse("token:Wait").located(range(7), spell).positions(10) == range(14, 15)
    assert not Place.parse("token:WAIT").located(range(7), spell).positions(10)


@pytest.mark.parametrize(
    ("place", "positions"),
    [("prompt:2..4", [2, 3, 4]), ("prompt:4..-1", [4, 5]), ("prompt:-9..1", [0, 1]), ("prompt:6..9", [])],
)
def test_a_span_has_both_ends_and_stays_in_the_prompt(place, positions):
    assert list(Place.parse(place).positions(6)) == positions


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("zero@5..2", "backwards"),
        ("zero@2/prompt:5..2", "backwards"),
        ("zero@2/token:", "not a place"),
        ("zero@2.head:x", "not a component"),
        ("ablate:zero@2", "needs a direction"),
    ],
)
def test_a_bad_name_is_explained(name, cause):
    with pytest.raises(GraftError, match=cause):
        parse_arm(name)


def test_a_resume_keeps_sampled_grafts_paired():
    stored = Study(k=3, graft_samples=2)
    changes = [{"k": 4}, {"graft_samples": 0}, {"graft_samples": 5}]
    assert [GraftArm.refused_change(stored, stored.replace(**change)) for change in changes] == [
        "k",
        "graft_samples",
        None,
    ]
    assert GraftArm.refused_change(Study(k=3), Study(k=4)) is None
