import numpy as np

from automl_ts.streams.answers import count_events


def counted(truth, predicted, starts=(0,)):
    truth, predicted = (np.array(["-ab".index(c) - 1 for c in text]) for text in (truth, predicted))
    return count_events(truth, predicted, np.array(starts), 2, bridged=2)


def test_events_are_found_missed_or_invented():
    a, b = counted("aabbbaaabbaaaaa", "aaabaaaaaaaabba")
    assert a == {"found": 3, "missed": 0, "invented": 0}
    assert b == {"found": 1, "missed": 1, "invented": 1}


def test_a_segment_among_unlabelled_rows_is_not_invented():
    assert counted("aa---aa", "aabbbaa")[1] == {"found": 0, "missed": 0, "invented": 0}


def test_an_event_ends_with_its_recording():
    assert counted("bbbb", "bbaa", starts=[0, 2])[1] == {"found": 1, "missed": 1, "invented": 0}


def test_an_event_goes_on_across_a_few_unlabelled_rows():
    assert counted("b--b--b---b", "baaaaaaaaaa")[1] == {"found": 1, "missed": 1, "invented": 0}
