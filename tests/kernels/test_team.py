import os

import pytest

import ensembles._kernels
from ensembles._kernels import team as team_module
from ensembles._kernels.cpu import has_avx2
from ensembles._kernels.team import Team


def test_the_chosen_build_is_the_one_loaded():
    wants_avx2 = has_avx2() and os.environ.get("ENSEMBLES_KERNELS") != "baseline"
    assert (ensembles._kernels.BUILD == "avx2") == wants_avx2
    assert (os.path.basename(os.path.dirname(team_module.__file__)) == "avx2") == wants_avx2


def test_every_item_runs_once_in_step_after_step(team):
    for n_items in [0, 1, 2, 3, 50] * 20:
        seen = []
        assert team.map(lambda i, seen=seen: seen.append(i) or -i, range(n_items)) == [
            -i for i in range(n_items)
        ]
        assert sorted(seen) == list(range(n_items))


def test_an_error_reaches_the_caller_and_the_team_goes_on(team):
    with pytest.raises(ZeroDivisionError):
        team.map(lambda i: 1 / (i - 17), range(40))
    assert team.map(abs, [-1, -2]) == [1, 2]


def test_the_caller_finishes_alone_and_a_late_helper_leaves_at_once():
    team = Team(4)
    assert team.map(abs, range(-9, 0)) == list(range(9, 0, -1))
    team.close()
    team.serve(1)
