import pytest
from hypothesis import given
from hypothesis import strategies as st

from condorscope.model.address import bare_ip, parse_address


@pytest.mark.parametrize(
    ("written", "ip"),
    [
        ("<10.1.2.3:9618>", "10.1.2.3"),
        ("<[2001:db8::5]:9618?sock=startd>", "2001:db8::5"),
        ("<[2001:db8::5]:9618?addrs=[2001-db8--5]-9618+10.0.0.7-9618&noUDP>", "10.0.0.7"),
        ("<172.16.0.9:4000?CCBID=192.0.2.1:9618%3faddrs%3d192.0.2.1-9618#77>", "172.16.0.9"),
        ("<[::ffff:10.0.0.8]:9618>", "10.0.0.8"),
        ("<node1.example:9618>", None),
        ("", None),
    ],
)
def test_the_bare_ip_is_the_daemons_own_and_ipv4_where_there_is_one(written, ip):
    assert bare_ip(written) == ip


@given(st.ip_addresses(v=4), st.ip_addresses(v=6), st.integers(1, 65535))
def test_ipv4_is_found_among_the_alternatives(v4, v6, port):
    addrs = f"[{v6.exploded.replace(':', '-')}]-{port}+{v4}-{port}"
    address = parse_address(f"<[{v6.exploded}]:{port}?addrs={addrs}>")
    assert (address.ip, address.port) == (str(v6.ipv4_mapped or v4), port)


@given(st.text("<>[]:?&=+-.%a19 "))
def test_any_text_is_an_address_with_a_valid_port_or_none(written):
    address = parse_address(written)
    assert address is None or 0 <= address.port <= 65535
