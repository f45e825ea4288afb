import pytest

from condorscope.sources.demo.pool import SimulatedPool
from condorscope.sources.htcondor.pool_access import AdKind, ScheddAddress

POOL = SimulatedPool(cores=300, seed=1)


@pytest.mark.parametrize("kind", AdKind)
def test_the_collectors_ads_have_htcondors_own_type(kind):
    assert {ad.get("MyType") for ad in POOL.collector_ads("", kind, ())} == {kind.value}


def test_every_queued_ad_has_the_type_job():
    pages = POOL.job_pages(ScheddAddress(POOL.world.schedds[0], ""), ())
    assert {ad.get("MyType") for page in pages for ad in page} == {"Job"}
