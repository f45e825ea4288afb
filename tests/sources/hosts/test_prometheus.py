import time

import pytest

from condorscope.model.errors import SourceError
from condorscope.sources.hosts.prometheus import Prometheus
from tests.support.needs import eventually, free_port
from tests.support.services import prometheus


def test_an_answer_that_lacks_a_remote_stores_part_is_not_taken_for_whole(tmp_path):
    dead = [{"url": f"http://127.0.0.1:{free_port()}/read", "read_recent": True}]
    with prometheus(tmp_path, {"node": [f"127.0.0.1:{free_port()}"]}, remote_read=dead) as server:
        eventually(lambda: server.values("up") == [0])
        client = Prometheus(server.url)
        with pytest.raises(SourceError, match=r"may be partial: .*remote"):
            client.targets(5)
        with pytest.raises(SourceError, match="may be partial"):
            client.means("up", int(time.time()) - 60, 10, 6, 5)
