import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from graft.analyses.direction.numbers import CrossValidation, ridge_probe, steering_vector
from graft.analyses.direction.results import LabelContrast
from graft.analyses.direction.words import reading
from graft.stats.auroc import Auroc
from graft.stats.grouped import shuffled_labels

CONTRAST = LabelContrast(None, None, 1, 1, 1, 0, 0, 0)


def evaluated(states, labels, groups, text=None, shuffles=39, seed=0):
    validation = CrossValidation(labels, groups, seed, shuffles)
    noise = np.random.default_rng([seed, 7]).normal(size=(2, len(labels)))
    return validation, validation.evaluate(states, noise[0], noise[1] if text is None else text, CONTRAST)


def planted(width, size=150, lift=2.5):
    rng = np.random.default_rng(0)
    labels = rng.random(size) < 0.6
    states = rng.normal(size=(4, size, width))
    states[2, labels, :4] += lift / 2
    return states * rng.uniform(0.8, 1.3, width) + 50, labels, np.arange(size) // 2


def by_scikit_learn(states, labels, folds, among, ridge=True):
    """The pairs ranked rightly and compared, in a cross-validation over the folds `among`."""
    scaled = states / states.std(0)
    counts = []
    for fold in among:
        held, training = folds == fold, np.isin(folds, among) & (folds != fold)
        if ridge:
            scores = Ridge(states.shape[1]).fit(scaled[training], labels[training] * 1.0).predict(scaled[held])
        else:
            scores = states[held] @ (states[training & labels].mean(0) - states[training & ~labels].mean(0))
        compared = labels[held].sum() * (~labels[held]).sum()
        counts.append([roc_auc_score(labels[held], scores) * compared, compared])
    return np.array(counts)


@pytest.mark.parametrize("width", [12, 200])
def test_every_auroc_and_the_nested_choice_equal_scikit_learns(width):
    states, labels, groups = planted(width, lift=0.7)
    validation, found = evaluated(states, labels, groups)
    folds, every = validation.folds, list(range(5))
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    outer = [by_scikit_learn(block, labels, folds, every) for block in states]
    for block, counts, got in zip(states, outer, found.layers, strict=True):
        assert got.ridge.value == pytest.approx(np.divide(*counts.sum(0)))
        means = by_scikit_learn(block, labels, folds, every, ridge=False)
        assert got.difference_of_means.value == pytest.approx(np.divide(*means.sum(0)))
    chosen = []
    for fold in every:
        others = [other for other in every if other != fold]
        chosen.append(np.argmax([by_scikit_learn(b, labels, folds, others)[:, 0].sum().round(3) for b in states]))
    assert found.best.layers_by_fold == chosen
    assert found.best.auroc == pytest.approx(np.divide(*sum(outer[b][fold] for fold, b in enumerate(chosen))))


def test_a_planted_direction_is_found_and_beats_only_a_text_that_lacks_it():
    states, labels, groups = planted(12)
    _, found = evaluated(states, labels, groups)
    assert (found.best.layer, found.best.p, found.best.beats_text) == (2, 1 / 40, True)
    assert "The states beat the text" in reading(found)
    _, level = evaluated(states, labels, groups, text=states[2, :, :4].sum(1))
    assert level.best.beats_chance and not level.best.beats_text

    vector = steering_vector(states[2], labels)
    assert np.linalg.norm(vector) == pytest.approx(np.linalg.norm(states[2], axis=1).mean())
    assert vector[:4].sum() / 2 / np.linalg.norm(vector) > 0.9
    probe = ridge_probe(states[2], labels)
    assert (states[2] @ probe.weights + probe.bias).mean() == pytest.approx(labels.mean())


@pytest.mark.parametrize("largest", [1, 5])
def test_no_effect_gives_no_claim_even_where_siblings_share_their_label_and_state(largest):
    found = []
    for seed in range(200):
        rng = np.random.default_rng([seed, largest])
        groups = np.repeat(np.arange(50), rng.integers(1, largest + 1, 50))
        states = rng.normal(size=(2, 50, 6))[:, groups] + 0.1 * rng.normal(size=(2, len(groups), 6))
        found.append(evaluated(states, (rng.random(50) < 0.5)[groups], groups, shuffles=19, seed=seed)[1].best)
    assert sum(best.beats_chance for best in found) <= 18  # which a true 5% exceeds once in 170
    assert sum(best.beats_text for best in found) <= 10
    assert sum(not best.low <= 0.5 <= best.high for best in found) <= 18
    assert np.mean([best.auroc for best in found]) == pytest.approx(0.5, abs=0.04)
    assert np.mean([best.p for best in found]) == pytest.approx(0.525, abs=0.1)


def test_a_shuffle_keeps_each_groups_labels_together():
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(30), np.arange(30) % 3 + 1))
    labels = groups % 2 == 0
    shuffled = shuffled_labels(labels, groups, 50, 0)
    assert (shuffled.sum(1) == labels.sum()).all() and len(np.unique(shuffled, axis=0)) == 50
    assert all((shuffled[:, groups == group].std(1) == 0).all() for group in range(30))


def test_copies_within_a_group_do_not_narrow_an_interval_and_ties_count_a_half():
    rng = np.random.default_rng(0)
    labels, scores, rows = rng.random(80) < 0.5, rng.integers(4, size=80) * 1.0, np.arange(80)
    once = Auroc.of(scores, labels, rows * 0, rows)
    thrice = Auroc.of(*(np.tile(part, 3) for part in (scores, labels, rows * 0, rows)))
    assert once.value == pytest.approx(roc_auc_score(labels, scores))
    assert thrice.interval().low == pytest.approx(once.interval().low)
