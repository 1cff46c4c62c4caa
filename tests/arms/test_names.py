import pytest
from hypothesis import given
from hypothesis import strategies as st

from graft.arms.graft import GraftArm
from graft.arms.registry import parse_arm
from graft.edits import Edit, resolve_layer


@pytest.mark.parametrize(
    ("layer", "depth", "block"),
    [
        (None, 28, 26),
        (None, 80, 26),
        (None, 27, 19),
        (None, 25, 18),
        (0.29, 100, 29),
        (1.0, 12, 11),
        (1, 12, 1),
    ],
)
def test_layers(layer, depth, block):
    assert resolve_layer(layer, depth) == block


@given(
    st.sampled_from(["avg", "avg-nosink", "my_1"]),
    st.integers(0, 99),
    st.integers(-900, 900),
    st.integers(0, 9),
)
def test_arm_names_round_trip(vector, layer, digits, shift):
    arm = GraftArm(Edit(vector, layer, strength=digits / 10**shift))
    assert parse_arm(arm.name) == arm
