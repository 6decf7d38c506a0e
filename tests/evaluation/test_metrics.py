import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from nbfilter.errors import InputError
from nbfilter.evaluation import metrics

quick = settings(derandomize=True, max_examples=60, deadline=None)
scores = st.sampled_from([0.0, 1e-300, 0.5, 1 - 1e-16, 1.0]) | st.floats(-50, 50)


@quick
@given(st.lists(st.tuples(st.booleans(), scores)), scores, scores)
def test_roc_loss_is_scikit_learns(answers, ham, spam):
    truths, values = zip(*answers, (False, ham), (True, spam), strict=True)
    assert metrics.roc_loss(truths, values) == pytest.approx(100 * (1 - roc_auc_score(truths, values)))


def test_a_tie_counts_half():
    assert metrics.roc_loss([True, False], [0.7, 0.7]) == 50


def test_a_score_that_is_no_number_is_refused():
    with pytest.raises(InputError):
        metrics.roc_loss([True, False], [float("nan"), 0.7])


def test_undefined_measures_are_none():
    assert metrics.roc_loss([True], [1]) is metrics.roc_loss([False], [1]) is metrics.roc_loss([], []) is None
    assert metrics.rate([]) is metrics.calibration_error([], []) is None


@quick
@given(st.lists(st.booleans(), min_size=1))
def test_intervals_are_wilsons(events):
    rate = metrics.rate(events)
    expected = binomtest(sum(events), len(events)).proportion_ci(method="wilson")
    assert (rate.low / 100, rate.high / 100) == pytest.approx(tuple(expected))


def test_calibration_weighs_each_bin_by_its_messages():
    right, confidences = [True, True, False, True], [1.0, 0.9, 0.95, 0.55]
    assert [held.messages for held in metrics.reliability(right, confidences)] == [1, 3]
    assert metrics.calibration_error(right, confidences) == pytest.approx((0.45 + 0.85) / 4)


def test_confusion_goes_from_truth_to_answer():
    assert metrics.confusion("abb", "aab") == {"b": {"a": 1, "b": 1}, "a": {"a": 1}}
