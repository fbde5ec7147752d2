import pytest

from ensembles.threads import thread_team


@pytest.fixture(params=[1, 3], ids="{} threads".format)
def team(request, eight_cores):
    with thread_team(request.param, work=100) as team:
        yield team
